//! The contents of a constant that is written in the text.

use std::fmt;
use std::sync::Arc;

use crate::tensor::{Tensor, Type, write_element};

/// The contents of a constant. When all its elements are equal, one is stored.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Dense(Arc<(Type, Tensor)>);

impl Dense {
    /// Holds a tensor's elements.
    pub fn new(tensor: Tensor) -> Self {
        let is_uniform = (1..tensor.len()).all(|index| tensor.bits(index) == tensor.bits(0));
        if is_uniform && tensor.len() > 0 {
            Self::splat(tensor.ty().clone(), tensor.bits(0))
        } else {
            Self(Arc::new((tensor.ty().clone(), tensor)))
        }
    }

    /// Fills a type with one element, at no cost in memory.
    pub(crate) fn splat(ty: Type, bits: u64) -> Self {
        let stored = if ty.element_count() == 0 { ty.clone() } else { Type::scalar(ty.elem()) };
        Self(Arc::new((ty, Tensor::from_bits(stored, [bits]))))
    }

    /// Its type.
    pub fn ty(&self) -> &Type {
        &self.0.0
    }

    /// What is stored: a scalar when all elements are equal, and otherwise all of them.
    pub fn stored(&self) -> &Tensor {
        &self.0.1
    }

    /// The integer that all its elements equal, if they do and are integers or `i1`.
    pub fn uniform_integer(&self) -> Option<i128> {
        (self.is_splat() && !self.ty().elem().is_float()).then(|| self.stored().get(0))
    }

    /// The float that all its elements equal, if they do and are floats.
    pub fn uniform_float(&self) -> Option<f64> {
        (self.is_splat() && self.ty().elem().is_float()).then(|| self.stored().get(0))
    }

    pub(crate) fn is_splat(&self) -> bool {
        self.stored().ty().rank() == 0
    }

    /// Every element. The caller has checked that the type fits in memory.
    pub(crate) fn to_tensor(&self) -> Tensor {
        if self.is_splat() {
            let mut tensor = Tensor::zeros(self.ty().clone());
            tensor.splat_bits(self.stored().bits(0));
            tensor
        } else {
            self.stored().clone()
        }
    }
}

/// `dense<...>`, without the type.
impl fmt::Display for Dense {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut elements = String::new();
        self.stored().write_elements(&mut elements, None, write_element);
        write!(f, "dense<{elements}>")
    }
}
