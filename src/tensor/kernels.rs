//! Loops over tensors. Each fills an `out` that the caller made with the result's type.

use super::{ElemType, Number, Shape, Strided, Tensor, Type};

/// The offsets of `input`'s elements when it is broadcast to `shape`.
pub(crate) fn broadcast_offsets(input: &Tensor, shape: &[usize]) -> Strided {
    Strided::over(input.shape()).broadcast_to(shape)
}

/// Takes the elements at `offsets`, bit for bit.
pub(crate) fn take(out: &mut Tensor, input: &Tensor, offsets: impl Iterator<Item = usize>) {
    out.fill_bits(offsets.map(|offset| input.bits(offset)));
}

pub(crate) fn map<A: Number, R: Number>(out: &mut Tensor, input: &Tensor, f: impl Fn(A) -> R) {
    out.fill(input.numbers().map(f));
}

/// Applies `f` to the pairs of elements of two tensors, broadcast to the result's shape.
pub(crate) fn zip<A: Number, R: Number>(
    out: &mut Tensor,
    (left, right): (&Tensor, &Tensor),
    f: impl Fn(A, A) -> R,
) {
    let offsets = broadcast_offsets(left, out.shape()).zip(broadcast_offsets(right, out.shape()));
    out.fill(offsets.map(|(a, b)| f(left.get(a), right.get(b))));
}

/// As [`zip`], for the common case in which all three tensors are `f32`. It goes row by row.
pub(crate) fn zip_f32(out: &mut Tensor, pair: (&Tensor, &Tensor), f: impl Fn(f64, f64) -> f64) {
    let Some(last) = out.ty().rank().checked_sub(1) else { return zip(out, pair, f) };
    let width = out.shape()[last];
    let [(left, left_step), (right, right_step)] = <[_; 2]>::from(pair).map(|x| {
        let starts = broadcast_offsets(x, out.shape()).sliced(last, 0, 1, 1);
        let step = usize::from(x.shape().last() == Some(&width));
        (starts.map(|start| &x.as_slice::<f32>()[start..]), step)
    });
    for (row, (a, b)) in out.as_slice_mut::<f32>().chunks_mut(width).zip(left.zip(right)) {
        for (at, to) in row.iter_mut().enumerate() {
            *to = f(a[at * left_step].into(), b[at * right_step].into()) as f32;
        }
    }
}

/// Converts to the result's element type, rounding once.
pub(crate) fn convert(out: &mut Tensor, input: &Tensor) {
    if out.elem() == input.elem() {
        out.copy_run(0, input, 0, input.len());
    } else if input.elem().is_float() {
        out.fill(input.numbers::<f64>());
    } else {
        out.fill(input.numbers::<i128>());
    }
}

/// Folds the elements along `axes` into each result, and then applies `finish` to it.
pub(crate) fn reduce<N: Number>(
    out: &mut Tensor,
    (input, axes): (&Tensor, &[usize]),
    start: N,
    fold: impl Fn(N, N) -> N,
    finish: impl Fn(N, usize) -> N,
) {
    // With the reduced axes moved last, each result is a run of consecutive offsets.
    let mut order: Shape = (0..input.ty().rank()).collect();
    order.sort_by_key(|axis| axes.contains(axis));
    let run: usize = axes.iter().map(|&axis| input.shape()[axis]).product();
    let mut offsets = Strided::over(input.shape()).permuted(&order);
    out.fill(std::iter::repeat_with(|| {
        finish(offsets.by_ref().take(run).map(|at| input.get(at)).fold(start, &fold), run)
    }));
}

/// The offsets of each line of elements along an axis, with the lines in row-major order.
pub(crate) fn lanes(
    ty: &Type,
    axis: usize,
) -> impl Iterator<Item = impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + Clone + use<>>
+ use<> {
    let (outer, size, inner) = ty.around_axis(axis);
    (0..outer * inner).map(move |lane| {
        let first = lane / inner * size * inner + lane % inner;
        (0..size).map(move |entry| first + entry * inner)
    })
}

pub(crate) fn softmax(out: &mut Tensor, input: &Tensor, axis: usize) {
    let mut weights = Vec::new();
    for lane in lanes(input.ty(), axis) {
        let numbers = lane.clone().map(|at| input.get::<f64>(at));
        let largest = numbers.clone().fold(f64::NEG_INFINITY, f64::max);
        weights.clear();
        weights.extend(numbers.map(|number| libm::exp(number - largest)));
        let total: f64 = weights.iter().sum();
        lane.zip(&weights).for_each(|(at, weight)| out.set(at, weight / total));
    }
}

pub(crate) fn log_softmax(out: &mut Tensor, input: &Tensor, axis: usize) {
    for lane in lanes(input.ty(), axis) {
        let numbers = lane.clone().map(|at| input.get::<f64>(at));
        let largest = numbers.clone().fold(f64::NEG_INFINITY, f64::max);
        let shifted = numbers.map(|number| number - largest);
        // The 1 of the largest element stays out of the sum, where it would drown the others.
        let first = shifted.clone().position(|number| number == 0.0);
        let others = shifted.clone().enumerate().filter(|&(entry, _)| Some(entry) != first);
        let log_total = libm::log1p(others.map(|(_, number)| libm::exp(number)).sum());
        lane.zip(shifted).for_each(|(at, number)| out.set(at, number - log_total));
    }
}

/// The sizes of a batch of products of `rows × depth` and `depth × columns` matrices.
pub(crate) struct Products<'a> {
    pub batch: &'a [usize],
    pub left_batch: &'a [usize],
    pub right_batch: &'a [usize],
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
}

impl Products<'_> {
    /// Where each product's left, right and result matrices start.
    fn starts(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let matrices = |batch| Strided::over(batch).broadcast_to(self.batch);
        let pairs = matrices(self.left_batch).zip(matrices(self.right_batch));
        pairs.enumerate().map(|(index, (left, right))| {
            let (rows, depth, columns) = (self.rows, self.depth, self.columns);
            (left * rows * depth, right * depth * columns, index * rows * columns)
        })
    }
}

pub(crate) fn matmul(out: &mut Tensor, left: &Tensor, right: &Tensor, products: &Products<'_>) {
    match out.elem() {
        ElemType::F32 => float_matmul::<f32>(out, left, right, products),
        ElemType::F64 => float_matmul::<f64>(out, left, right, products),
        ElemType::F16 | ElemType::BF16 => {
            let mut product = widened(out);
            float_matmul::<f32>(&mut product, &widened(left), &widened(right), products);
            convert(out, &product);
        }
        _ => integer_matmul(out, left, right, products),
    }
}

/// A copy of a tensor in memory, as `f32`.
pub(crate) fn widened(input: &Tensor) -> Tensor {
    let ty = Type::new(ElemType::F32, &[input.len()]).expect("the tensor is in memory");
    let mut wide = Tensor::zeros(ty);
    convert(&mut wide, input);
    wide
}

fn float_matmul<T: ndarray::LinalgScalar + bytemuck::Pod>(
    out: &mut Tensor,
    left: &Tensor,
    right: &Tensor,
    products: &Products<'_>,
) {
    use ndarray::{ArrayView2, ArrayViewMut2};
    const FITS: &str = "inference checked the shapes";
    let Products { rows, depth, columns, .. } = *products;
    for (a, b, c) in products.starts() {
        let a = ArrayView2::from_shape((rows, depth), &left.as_slice::<T>()[a..]).expect(FITS);
        let b = ArrayView2::from_shape((depth, columns), &right.as_slice()[b..]).expect(FITS);
        let c = ArrayViewMut2::from_shape((rows, columns), &mut out.as_slice_mut()[c..]);
        ndarray::linalg::general_mat_mul(T::one(), &a, &b, T::zero(), &mut c.expect(FITS));
    }
}

fn integer_matmul(out: &mut Tensor, left: &Tensor, right: &Tensor, products: &Products<'_>) {
    let Products { rows, depth, columns, .. } = *products;
    for (a, b, c) in products.starts() {
        for row in 0..rows {
            for column in 0..columns {
                // The low bits of a sum of products depend only on the low bits of the factors.
                let term = |k| {
                    left.bits(a + row * depth + k)
                        .wrapping_mul(right.bits(b + k * columns + column))
                };
                out.set_bits(
                    c + row * columns + column,
                    (0..depth).map(term).fold(0, u64::wrapping_add),
                );
            }
        }
    }
}
