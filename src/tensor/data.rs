//! Tensors in memory.

use std::fmt;

use bytemuck::Pod;

use super::{ElemType, Number, Type, allocation, plain_nan, write_element};

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("graph-opt needs a 64-bit little-endian target");

type WriteElement = fn(&mut String, ElemType, u64);

/// A type and its elements, in row-major order. Tensors are equal when their bits are.
#[derive(PartialEq, Eq, Hash, Debug)]
pub struct Tensor {
    ty: Type,
    /// Words, so that the bytes are aligned for any element. The padding is zero.
    words: Vec<u64>,
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        let mut words = allocation::with_capacity(self.words.len());
        words.extend_from_slice(&self.words);
        Self { ty: self.ty.clone(), words }
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        allocation::recycle(&mut self.words);
    }
}

impl Tensor {
    /// The caller has checked that the type is within its limit on memory.
    pub(crate) fn zeros(ty: Type) -> Self {
        Self { words: allocation::zeroed_words(ty.byte_count().div_ceil(8)), ty }
    }

    /// The same shape with another element type. If it is empty, axes too long for that are cut.
    pub(crate) fn zeros_like(&self, elem: ElemType) -> Self {
        let ty = Type::new(elem, self.shape()).or_else(|_| {
            Type::new(elem, &self.shape().iter().map(|&size| size.min(1)).collect::<Vec<_>>())
        });
        Self::zeros(ty.expect("the tensor is in memory"))
    }

    pub(crate) fn from_bits(ty: Type, bits: impl IntoIterator<Item = u64>) -> Self {
        let mut tensor = Self::zeros(ty);
        tensor.fill_bits(bits);
        tensor
    }

    pub(crate) fn scalar(elem: ElemType, value: impl Number) -> Self {
        Self::from_bits(Type::scalar(elem), [value.encode(elem)])
    }

    /// Reads little-endian elements. Gives `None` unless the bytes fill the type exactly.
    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Option<Self> {
        (bytes.len() == ty.byte_count()).then(|| {
            let mut tensor = Self::zeros(ty);
            tensor.as_slice_mut().copy_from_slice(bytes);
            tensor.normalize_booleans();
            tensor
        })
    }

    /// Makes every true `i1` a 1, after raw bytes were copied in.
    pub(crate) fn normalize_booleans(&mut self) {
        if self.elem() == ElemType::I1 {
            self.as_slice_mut::<u8>().iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
    }

    /// Makes every NaN the one that `nan` spells. Which one arithmetic gives depends on the CPU.
    pub(crate) fn normalize_nans(&mut self) {
        if self.may_have_non_finite() {
            for index in 0..self.len() {
                if self.get::<f64>(index).is_nan() {
                    self.set_bits(index, plain_nan(self.elem()));
                }
            }
        }
    }

    /// A quick test. If it is false, there is no infinity and no NaN.
    pub(crate) fn may_have_non_finite(&self) -> bool {
        match self.elem() {
            // With no early exit, this is vectorised.
            ElemType::F32 => {
                self.as_slice().iter().fold(false, |any, x: &f32| any | !x.is_finite())
            }
            elem => elem.is_float(),
        }
    }

    /// Its type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Its elements, little-endian.
    pub fn bytes(&self) -> &[u8] {
        self.as_slice()
    }

    #[inline]
    pub(crate) fn elem(&self) -> ElemType {
        self.ty.elem()
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.ty.shape()
    }

    pub(crate) fn len(&self) -> usize {
        self.ty.element_count()
    }

    /// The elements as `T`, which is a byte or has the elements' size.
    pub(crate) fn as_slice<T: Pod>(&self) -> &[T] {
        &bytemuck::cast_slice(&self.words)[..self.ty.byte_count() / size_of::<T>()]
    }

    pub(crate) fn as_slice_mut<T: Pod>(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.ty.byte_count() / size_of::<T>()]
    }

    /// The word that holds an element, the element's shift in it, and its mask.
    #[inline]
    fn place_of(&self, index: usize) -> (usize, usize, u64) {
        let width = 8 * self.elem().size();
        (index * width / 64, index * width % 64, u64::MAX >> (64 - width))
    }

    #[inline]
    pub(crate) fn bits(&self, index: usize) -> u64 {
        let (word, shift, mask) = self.place_of(index);
        self.words[word] >> shift & mask
    }

    #[inline]
    pub(crate) fn set_bits(&mut self, index: usize, bits: u64) {
        let (word, shift, mask) = self.place_of(index);
        self.words[word] = self.words[word] & !(mask << shift) | (bits & mask) << shift;
    }

    /// The element at a row-major index.
    #[inline]
    pub fn get<N: Number>(&self, index: usize) -> N {
        N::decode(self.elem(), self.bits(index))
    }

    /// Overwrites an element. Floats round to nearest, and integers wrap.
    #[inline]
    pub fn set(&mut self, index: usize, value: impl Number) {
        self.set_bits(index, value.encode(self.elem()));
    }

    /// Its elements, in order.
    pub fn numbers<N: Number>(&self) -> impl Iterator<Item = N> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Overwrites the elements in order, until they or `bits` run out.
    pub(crate) fn fill_bits(&mut self, bits: impl IntoIterator<Item = u64>) {
        for (index, bits) in (0..self.len()).zip(bits) {
            self.set_bits(index, bits);
        }
    }

    /// Overwrites every element with the same bits.
    pub(crate) fn splat_bits(&mut self, bits: u64) {
        match self.elem().size() {
            1 => self.as_slice_mut().fill(bits as u8),
            2 => self.as_slice_mut().fill(bits as u16),
            4 => self.as_slice_mut().fill(bits as u32),
            _ => self.words.fill(bits),
        }
    }

    /// Overwrites the elements in order, as [`Self::set`] does, until they or `values` run out.
    pub fn fill<N: Number>(&mut self, values: impl IntoIterator<Item = N>) {
        let elem = self.elem();
        self.fill_bits(values.into_iter().map(|value| value.encode(elem)));
    }

    /// Copies `count` elements of a tensor with the same element type.
    pub(crate) fn copy_run(&mut self, to: usize, source: &Self, from: usize, count: usize) {
        let size = self.elem().size();
        let run = &source.bytes()[from * size..][..count * size];
        self.as_slice_mut()[to * size..][..run.len()].copy_from_slice(run);
    }

    /// Copies elements of a tensor with the same element type, each to an index from an index.
    pub(crate) fn copy_elements(
        &mut self,
        source: &Self,
        pairs: impl Iterator<Item = (usize, usize)>,
    ) {
        fn copy<T: Pod>(to: &mut [T], from: &[T], pairs: impl Iterator<Item = (usize, usize)>) {
            pairs.for_each(|(a, b)| to[a] = from[b]);
        }
        match self.elem().size() {
            4 => copy::<u32>(self.as_slice_mut(), source.as_slice(), pairs),
            _ => pairs.for_each(|(to, from)| self.set_bits(to, source.bits(from))),
        }
    }

    /// Writes nested lists, as inside `dense<...>`. Given `edge`, an axis shows only that many
    /// entries at each end.
    pub(crate) fn write_elements(
        &self,
        out: &mut String,
        edge: Option<usize>,
        write: WriteElement,
    ) {
        if self.len() > 0 {
            self.write_from(out, 0, self.shape(), edge, write);
        }
    }

    fn write_from(
        &self,
        out: &mut String,
        start: usize,
        shape: &[usize],
        edge: Option<usize>,
        write: WriteElement,
    ) {
        let Some((&size, inner)) = shape.split_first() else {
            return write(out, self.elem(), self.bits(start));
        };
        let stride: usize = inner.iter().product();
        let hidden =
            edge.filter(|edge| size > 2 * edge).map_or(size..size, |edge| edge..size - edge);
        out.push('[');
        for entry in (0..hidden.start).chain(hidden.end..size) {
            if entry > 0 {
                out.push_str(if entry == hidden.end { ", ..., " } else { ", " });
            }
            self.write_from(out, start + entry * stride, inner, edge, write);
        }
        out.push(']');
    }
}

/// `dense<[1.0, 2.0]> : tensor<2xf32>`. The alternate form, `{:#}`, abbreviates a large tensor.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_WHOLE: usize = 1000;
        let long_axes = self.shape().iter().filter(|&&size| size > 2).count();
        let edge = if long_axes > 3 { 1 } else { 3 };
        let mut elements = String::new();
        self.write_elements(
            &mut elements,
            (f.alternate() && self.len() > SHOWN_WHOLE).then_some(edge),
            write_element,
        );
        write!(f, "dense<{elements}> : {}", self.ty)
    }
}
