//! Element types, tensor types, tensors in memory and the kernels over them. Knows no IR.

pub(crate) mod allocation;
pub(crate) mod blocks;
pub(crate) mod cpu;
mod data;
mod element;
mod gemm;
pub(crate) mod kernels;
mod literal;
mod number;
pub(crate) mod products;
pub(crate) mod resample;
mod strided;
#[cfg(test)]
mod tests;
mod tile;
mod tolerance;
pub(crate) mod transcendental;
mod ty;
pub(crate) mod window;

pub use data::Tensor;
pub use element::ElemType;
pub(crate) use literal::{
    check_digit_count, f64_is_too_coarse, parse_element, plain_nan, whole_decimal, write_element,
};
pub use number::Number;
pub(crate) use strided::Strided;
pub(crate) use tolerance::Tolerance;
pub use ty::Type;
pub(crate) use ty::{Shape, broadcast_shapes};
