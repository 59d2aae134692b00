//! Static tensor types.

use std::fmt;

use smallvec::SmallVec;

use super::ElemType;

const MAX_RANK: usize = 32;

pub(crate) type Shape = SmallVec<[usize; 4]>;

/// An element type and a static shape.
///
/// The rank is at most 32 and the size at most 2^63 bytes, even with each 0 in the shape taken as
/// 1. So no product of a type's dimensions overflows, and each fits an `i64`.
#[derive(PartialEq, Eq, Hash, Debug)]
pub struct Type {
    elem: ElemType,
    shape: Shape,
}

impl Clone for Type {
    /// Several times as fast as the derived one, and every op that runs needs it.
    #[inline]
    fn clone(&self) -> Self {
        Self { elem: self.elem, shape: Shape::from_slice(&self.shape) }
    }
}

impl Type {
    /// Makes a type, or says which limit it is past.
    pub fn new(elem: ElemType, shape: &[usize]) -> Result<Self, String> {
        if shape.len() > MAX_RANK {
            return Err(format!("rank {} is too high: the limit is {MAX_RANK}", shape.len()));
        }
        let elements = shape.iter().try_fold(1usize, |all, &size| all.checked_mul(size.max(1)));
        let most = ((1 << 63) / elem.size()).min(i64::MAX as usize);
        if elements.is_none_or(|elements| elements > most) {
            return Err(Self::too_large());
        }
        Ok(Self { elem, shape: Shape::from_slice(shape) })
    }

    pub(crate) fn too_large() -> String {
        "this tensor is too large: the limit is 2^63 bytes".to_owned()
    }

    /// The type of one element, of rank 0.
    pub fn scalar(elem: ElemType) -> Self {
        Self { elem, shape: Shape::new() }
    }

    /// The type of its elements.
    #[inline]
    pub fn elem(&self) -> ElemType {
        self.elem
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bytes that its elements take.
    pub fn byte_count(&self) -> usize {
        self.element_count() * self.elem.size()
    }

    /// The type of `rows` of these, stacked along a new first axis.
    pub(crate) fn stacked(&self, rows: usize) -> Result<Self, String> {
        let shape: Shape = std::iter::once(rows).chain(self.shape.iter().copied()).collect();
        Self::new(self.elem, &shape)
    }

    /// The elements before an axis, along it, and after it.
    pub(crate) fn around_axis(&self, axis: usize) -> (usize, usize, usize) {
        let (outer, inner) = (&self.shape[..axis], &self.shape[axis + 1..]);
        (outer.iter().product(), self.shape[axis], inner.iter().product())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor<")?;
        for size in &self.shape {
            write!(f, "{size}x")?;
        }
        write!(f, "{}>", self.elem)
    }
}

/// The shape that two shapes broadcast to: aligned at the end, with each 1 stretched.
pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else if other != 1 && other != *size {
            return None;
        }
    }
    Some(shape)
}
