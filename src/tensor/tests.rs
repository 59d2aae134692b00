//! Compares the kernels, bit for bit, with plain loops that say what they compute.

use fastrand::Rng;

use super::cpu::on_each_machine;
use super::products::{Convolution, Products, convolve, matmul};
use super::window::{Slide, pool};
use super::{ElemType, Number, Strided, Tensor, Type, kernels};

fn zeros(elem: ElemType, shape: &[usize]) -> Tensor {
    Tensor::zeros(Type::new(elem, shape).unwrap())
}

fn filled(elem: ElemType, shape: &[usize], draw: impl FnMut() -> f64) -> Tensor {
    let mut tensor = zeros(elem, shape);
    tensor.fill(std::iter::repeat_with(draw));
    tensor
}

fn floats(random: &mut Rng, shape: &[usize]) -> Tensor {
    filled(ElemType::F32, shape, || random.f64() - 0.5)
}

/// Their sums are exact in any order.
fn whole_numbers(random: &mut Rng, shape: &[usize]) -> Tensor {
    filled(ElemType::F32, shape, || random.i8(-9..=9).into())
}

#[track_caller]
fn assert_gives(expected: &Tensor, kernel: impl Fn(&mut Tensor)) {
    on_each_machine(|| {
        let mut actual = Tensor::zeros(expected.ty().clone());
        kernel(&mut actual);
        assert!(actual == *expected, "{actual:#}\nis not\n{expected:#}");
    });
}

fn one_product(rows: usize, depth: usize, columns: usize) -> Products<'static> {
    Products { batch: &[], left_batch: &[], right_batch: &[], rows, depth, columns }
}

#[test]
fn a_product_is_summed_in_one_order_with_fused_multiply_adds() {
    let random = &mut Rng::with_seed(1);
    for (rows, depth, columns) in
        [(1, 600, 40), (3, 5, 1100), (7, 513, 150), (300, 9, 17), (5, 0, 2)]
    {
        let (a, b) = (floats(random, &[rows, depth]), floats(random, &[depth, columns]));
        let mut expected = zeros(ElemType::F32, &[rows, columns]);
        for (at, total) in expected.as_slice_mut::<f32>().iter_mut().enumerate() {
            let term = |sum, k| {
                let (left, right) = (at / columns * depth + k, k * columns + at % columns);
                libm::fmaf(a.as_slice()[left], b.as_slice()[right], sum)
            };
            for first in (0..depth).step_by(256) {
                *total += (first..depth.min(first + 256)).fold(0.0, term);
            }
        }
        assert_gives(&expected, |out| matmul(out, &a, &b, &one_product(rows, depth, columns)));
    }
}

#[test]
fn products_of_bytes_are_exact_and_wrap() {
    let depth = 40_001;
    for (rows, right) in [(1, 255.0), (4, -255.0)] {
        let a = filled(ElemType::F32, &[rows, depth], || 255.0);
        let b = filled(ElemType::F32, &[depth, 1], || right);
        let mut expected = zeros(ElemType::I32, &[rows, 1]);
        expected.fill(std::iter::repeat(255 * right as i128 * depth as i128));
        assert_gives(&expected, |out| matmul(out, &a, &b, &one_product(rows, depth, 1)));
    }
}

fn random_slides(random: &mut Rng) -> Vec<Slide> {
    let axes = random.usize(1..=3);
    let slide = |_| loop {
        let size = random.usize(1..=[400, 20, 5][axes - 1]);
        let [window, stride, dilation] = [3, 2, 2].map(|most| random.usize(1..=most));
        let [low, high] = [3, 3].map(|most| random.usize(..=most));
        if let Some(reach) = (low + size + high).checked_sub((window - 1) * dilation + 1) {
            return Slide { size, window, stride, dilation, low, high, count: reach / stride + 1 };
        }
    };
    (0..axes).map(slide).collect()
}

fn shape_of(leading: [usize; 2], slides: &[Slide], size: fn(&Slide) -> usize) -> Vec<usize> {
    leading.into_iter().chain(slides.iter().map(size)).collect()
}

/// Each position and entry of the window that meet an element, with that element's offset.
fn meetings(slides: &[Slide]) -> Vec<[usize; 3]> {
    slides.iter().fold(vec![[0; 3]], |outer, s| {
        let mut all = Vec::new();
        for [position, entry, offset] in outer {
            for (p, e) in (0..s.count).flat_map(|p| (0..s.window).map(move |e| (p, e))) {
                let at = (p * s.stride + e * s.dilation).wrapping_sub(s.low);
                if at < s.size {
                    all.push([position * s.count + p, entry * s.window + e, offset * s.size + at]);
                }
            }
        }
        all
    })
}

#[test]
fn convolutions_and_their_transposes_match_their_definition() {
    let random = &mut Rng::with_seed(2);
    for _ in 0..40 {
        let slides = &random_slides(random);
        let [batch, groups, channels, filters] = [2, 2, 3, 5].map(|most| random.usize(1..=most));
        let x = whole_numbers(random, &shape_of([batch, groups * channels], slides, |s| s.size));
        let y = whole_numbers(random, &shape_of([batch, groups * filters], slides, |s| s.count));
        let w =
            whole_numbers(random, &shape_of([groups * filters, channels], slides, |s| s.window));
        let [plane, positions, window] = [&x, &y, &w].map(|each| each.ty().around_axis(1).2);
        let (mut forward, mut backward) = (y.zeros_like(y.elem()), x.zeros_like(x.elem()));
        for [position, entry, offset] in meetings(slides) {
            for (map, channel) in
                (0..y.len() / positions).flat_map(|m| (0..channels).map(move |c| (m, c)))
            {
                let weight =
                    w.get::<f64>((map % (groups * filters) * channels + channel) * window + entry);
                let from = (map / filters * channels + channel) * plane + offset;
                let to = map * positions + position;
                forward.set(to, forward.get::<f64>(to) + weight * x.get::<f64>(from));
                backward.set(from, backward.get::<f64>(from) + weight * y.get::<f64>(to));
            }
        }
        let sizes = Convolution { slides, groups, channels, filters, is_transposed: false };
        assert_gives(&forward, |out| convolve(out, &x, &w, &sizes));
        let sizes =
            Convolution { channels: filters, filters: channels, is_transposed: true, ..sizes };
        assert_gives(&backward, |out| convolve(out, &y, &w, &sizes));
    }
}

#[test]
fn a_pool_folds_each_window() {
    let random = &mut Rng::with_seed(3);
    for _ in 0..60 {
        let slides = &random_slides(random);
        let x = whole_numbers(random, &shape_of([1, 3], slides, |s| s.size));
        let mut expected = zeros(ElemType::F32, &shape_of([1, 3], slides, |s| s.count));
        for [position, _, offset] in meetings(slides) {
            for channel in 0..3 {
                let (to, from) = (channel * expected.len() / 3 + position, channel * x.len() / 3);
                expected.set(to, expected.get::<f64>(to) + x.get::<f64>(from + offset));
            }
        }
        assert_gives(&expected, |out| pool(out, (&x, slides), 0.0, |a, b| a + b, &|_| {}));
    }
}

#[test]
fn runs_copy_what_single_offsets_do() {
    let random = &mut Rng::with_seed(4);
    for _ in 0..100 {
        let rank = random.usize(..=3);
        let shape: Vec<_> =
            (0..rank).map(|_| random.usize(..50).saturating_sub(9).max(1)).collect();
        let elem = random.choice(ElemType::ALL).unwrap();
        let x = filled(elem, &shape, || random.u8(..100).into());
        let mut perm: Vec<_> = (0..rank).collect();
        random.shuffle(&mut perm);
        let mut offsets = Strided::over(&shape).permuted(&perm);
        if rank > 0 && random.bool() {
            offsets = offsets.reversed(random.usize(..rank));
        }
        let ty = Type::new(elem, &[x.len()]).unwrap();
        let expected = Tensor::from_bits(ty, offsets.clone().map(|at| x.bits(at)));
        assert_gives(&expected, |out| kernels::copy_strided(out, &x, offsets.clone()));
    }
}

#[test]
fn blocks_convert_as_single_elements_do() {
    let numbers =
        [0.0, -0.0, 0.9, -0.9, 1.5, 127.5, -128.5, 255.9, 256.0, 16_777_217.0, 3e9, -1e30];
    for (from, to) in ElemType::ALL.into_iter().flat_map(|a| ElemType::ALL.map(|b| (a, b))) {
        let mut values = numbers.into_iter().chain([f64::INFINITY, f64::NAN]).cycle();
        let x = filled(from, &[100], || values.next().unwrap());
        let convert = |at| match from.is_float() {
            true => x.get::<f64>(at).encode(to),
            false => x.get::<i128>(at).encode(to),
        };
        let expected = Tensor::from_bits(Type::new(to, &[100]).unwrap(), (0..100).map(convert));
        assert_gives(&expected, |out| kernels::convert(out, &x));
    }
}
