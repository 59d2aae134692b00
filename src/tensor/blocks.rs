//! Kernels work on blocks of numbers, which are decoded from elements and encoded again. So a kernel
//! has one loop for all element types and layouts, over plain slices, which the compiler vectorises.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use smallvec::{SmallVec, smallvec};

use super::cpu::{share, vectorized};
use super::{ElemType, Number, Strided, Tensor, allocation};

/// The numbers in a block, unless a kernel needs whole rows. A few blocks fit in the first cache.
pub(crate) const BLOCK: usize = 512;

/// What a block holds: a [`Number`], or an element's bits as `u64`.
pub(crate) trait Entry: Copy + Zeroable + Send + Sync {
    fn from_element(elem: ElemType, bits: u64) -> Self;
    fn to_element(self, elem: ElemType) -> u64;

    fn decode_all(elem: ElemType, bytes: &[u8], block: &mut [Self]) {
        decode_each(elem, bytes, block);
    }

    fn encode_all(elem: ElemType, block: &[Self], bytes: &mut [u8]) {
        encode_each(elem, block, bytes);
    }
}

#[inline(always)]
fn convert_each<A: Copy, B>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from));
}

fn decode_each<N: Entry>(elem: ElemType, bytes: &[u8], block: &mut [N]) {
    let decode = |bits| N::from_element(elem, bits);
    match elem.size() {
        1 => convert_each(bytes, block, |bits| decode(bits.into())),
        2 => convert_each(cast_slice(bytes), block, |bits: u16| decode(bits.into())),
        4 => convert_each(cast_slice(bytes), block, |bits: u32| decode(bits.into())),
        _ => convert_each(cast_slice(bytes), block, decode),
    }
}

fn encode_each<N: Entry>(elem: ElemType, block: &[N], bytes: &mut [u8]) {
    let encode = |entry: N| entry.to_element(elem);
    match elem.size() {
        1 => convert_each(block, bytes, |entry| encode(entry) as u8),
        2 => convert_each(block, cast_slice_mut(bytes), |entry| encode(entry) as u16),
        4 => convert_each(block, cast_slice_mut(bytes), |entry| encode(entry) as u32),
        _ => convert_each(block, cast_slice_mut(bytes), encode),
    }
}

fn convert_vectors<A: Pod, B: Pod>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B) {
    vectorized(
        #[inline(always)]
        || convert_each(from, to, convert),
    );
}

impl Entry for f64 {
    #[inline]
    fn from_element(elem: ElemType, bits: u64) -> Self {
        Self::decode(elem, bits)
    }

    #[inline]
    fn to_element(self, elem: ElemType) -> u64 {
        self.encode(elem)
    }

    fn decode_all(elem: ElemType, bytes: &[u8], block: &mut [Self]) {
        match elem {
            ElemType::F32 => convert_vectors::<f32, _>(cast_slice(bytes), block, Self::from),
            ElemType::I32 => convert_vectors::<i32, _>(cast_slice(bytes), block, Self::from),
            ElemType::I8 => convert_vectors::<i8, _>(cast_slice(bytes), block, Self::from),
            ElemType::U8 | ElemType::I1 => convert_vectors(bytes, block, Self::from),
            _ => decode_each(elem, bytes, block),
        }
    }

    fn encode_all(elem: ElemType, block: &[Self], bytes: &mut [u8]) {
        match elem {
            ElemType::F32 => convert_vectors(block, cast_slice_mut(bytes), |x| x as f32),
            ElemType::I8 | ElemType::U8 => {
                let (low, high) = (*elem.range().start() as Self, *elem.range().end() as Self);
                // As `as` does, which is not vectorised.
                convert_vectors(block, bytes, |x| {
                    let whole = if x.is_nan() { 0.0 } else { x.max(low).min(high).trunc() };
                    (whole + WHOLE_NUMBER_SHIFT).to_bits() as u8
                });
            }
            _ => encode_each(elem, block, bytes),
        }
    }
}

/// Adding this rounds a small `f64` to a whole number, which is then in the low bits of the sum.
pub(super) const WHOLE_NUMBER_SHIFT: f64 = (3u64 << 51) as f64;

impl Entry for i128 {
    #[inline]
    fn from_element(elem: ElemType, bits: u64) -> Self {
        Self::decode(elem, bits)
    }

    #[inline]
    fn to_element(self, elem: ElemType) -> u64 {
        self.encode(elem)
    }
}

impl Entry for u64 {
    fn from_element(_: ElemType, bits: u64) -> Self {
        bits
    }

    fn to_element(self, _: ElemType) -> u64 {
        self
    }
}

/// A tensor's elements in the order of some offsets.
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    tensor: &'a Tensor,
    offsets: Strided,
}

impl<'a> Reader<'a> {
    pub fn new(tensor: &'a Tensor, offsets: Strided) -> Self {
        Self { tensor, offsets: offsets.coalesced() }
    }

    pub fn in_order(tensor: &'a Tensor) -> Self {
        Self { tensor, offsets: Strided::up_to(tensor.len()) }
    }

    pub fn broadcast(tensor: &'a Tensor, shape: &[usize]) -> Self {
        if tensor.shape() == shape {
            return Self::in_order(tensor);
        }
        Self::new(tensor, Strided::over(tensor.shape()).broadcast_to(shape))
    }

    /// Repeats a tensor that has one element, or one for each entry along an axis of `shape`.
    pub fn along(tensor: &'a Tensor, shape: &[usize], axis: usize) -> Self {
        let mut own: SmallVec<[usize; 4]> = smallvec![1; shape.len() - axis];
        own[0] = tensor.len();
        Self::new(tensor, Strided::over(&own).broadcast_to(shape))
    }

    /// A copy of one that has read nothing, which starts at `position`.
    #[inline]
    pub fn starting_at(&self, position: usize) -> Self {
        Self { tensor: self.tensor, offsets: self.offsets.clone().starting_at(position) }
    }

    /// Fills a block with the next elements.
    pub fn read<N: Entry>(&mut self, mut block: &mut [N]) {
        let (elem, bytes) = (self.tensor.elem(), self.tensor.bytes());
        let entry = |offset| N::from_element(elem, self.tensor.bits(offset));
        while !block.is_empty() {
            let run = self.offsets.next_run(block.len());
            let part = block.split_off_mut(..run.count).expect("the run is no longer");
            match run.stride {
                0 => part.fill(entry(run.start)),
                1 => {
                    let size = elem.size();
                    N::decode_all(elem, &bytes[run.start * size..][..run.count * size], part);
                }
                _ => part.iter_mut().zip(run.offsets()).for_each(|(to, at)| *to = entry(at)),
            }
        }
    }
}

/// Room for blocks, which small tensors get without an allocation.
pub(super) fn scratch<N: Entry>(count: usize) -> SmallVec<[N; 32]> {
    match count {
        ..=32 => SmallVec::from_buf_and_len([N::zeroed(); 32], count),
        _ => allocation::zeroed(count).into(),
    }
}

/// Fills `out` in parts, on several threads if `cycles`, for each of its elements, pay for them.
/// `fill` gets the index of a part's first element, and its bytes. A part is a whole number of rows.
pub(super) fn fill_in_parts(
    out: &mut Tensor,
    row: usize,
    cycles: usize,
    fill: &(dyn Fn(usize, &mut [u8]) + Sync),
) {
    const CYCLES_A_PART: usize = 1 << 16;
    let (count, size) = (out.len(), out.elem().size());
    let length = (CYCLES_A_PART / cycles.max(1)).max(1).next_multiple_of(row.max(1));
    let mut parts = out.as_slice_mut::<u8>().chunks_mut(length * size).enumerate();
    share(count.saturating_mul(cycles), &mut parts, &|parts| {
        parts.for_each(|(index, bytes)| fill(index * length, bytes));
    });
}

/// Turns a block of the first operand into one of the result. It also gets those of the other
/// operands, one after another.
pub(crate) type BlockKernel<'a, N> = &'a (dyn Fn(&mut [N], &[N]) + Sync);

/// Runs a kernel, which takes about `cycles` for an element, on each block of `length` elements.
pub(crate) fn map_blocks<N: Entry>(
    out: &mut Tensor,
    operands: &[Reader<'_>],
    length: usize,
    cycles: usize,
    kernel: BlockKernel<'_, N>,
) {
    let (elem, size) = (out.elem(), out.elem().size());
    fill_in_parts(out, length, cycles, &|first, bytes| {
        let mut readers = SmallVec::<[_; 2]>::new();
        operands.iter().for_each(|reader| readers.push(reader.starting_at(first)));
        let mut room = scratch::<N>(length.min(bytes.len() / size) * readers.len());
        for bytes in bytes.chunks_mut(length * size) {
            let count = bytes.len() / size;
            let blocks = &mut room[..count * readers.len()];
            readers.iter_mut().zip(blocks.chunks_mut(count)).for_each(|(from, to)| from.read(to));
            let (result, others) = blocks.split_at_mut(count);
            kernel(result, others);
            N::encode_all(elem, result, bytes);
        }
    });
}

/// Applies `f` to the elements of some operands, position by position. It is inlined into a loop
/// with vector instructions.
pub(crate) fn combine<N: Entry, const OTHERS: usize>(
    out: &mut Tensor,
    operands: &[Reader<'_>],
    cycles: usize,
    f: impl Fn(N, [N; OTHERS]) -> N + Sync,
) {
    map_blocks(out, operands, BLOCK, cycles, &|block: &mut [N], others| {
        vectorized(
            #[inline(always)]
            || combine_block(block, others, &f),
        );
    });
}

#[inline(always)]
fn combine_block<N: Copy, const OTHERS: usize>(
    block: &mut [N],
    others: &[N],
    f: &impl Fn(N, [N; OTHERS]) -> N,
) {
    let count = block.len();
    let others: [&[N]; OTHERS] = std::array::from_fn(|index| &others[index * count..][..count]);
    for at in 0..count {
        block[at] = f(block[at], std::array::from_fn(|index| others[index][at]));
    }
}

/// Folds a block into several results at once, and those into one. Their number is fixed, so a sum
/// is the same whatever the width of the CPU's vectors.
#[inline(always)]
pub(crate) fn fold_in_lanes<T: Copy>(
    block: &[T],
    start: T,
    term: impl Fn(T) -> T,
    fold: impl Fn(T, T) -> T,
) -> T {
    const LANES: usize = 16;
    let (groups, rest) = block.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for group in groups {
        for lane in 0..LANES {
            lanes[lane] = fold(lanes[lane], term(group[lane]));
        }
    }
    let whole = if groups.is_empty() { start } else { lanes.into_iter().fold(start, &fold) };
    rest.iter().fold(whole, |all, &each| fold(all, term(each)))
}
