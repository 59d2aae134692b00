//! Random values that an attribute may well have, for random programs and for testing rules.

use fastrand::Rng;

use super::{Attr, AttrKind, AttrSpec};
use crate::tensor::{ElemType, Type};

impl AttrSpec {
    /// `first` is the type of the op's first operand.
    pub(crate) fn plausible_value(&self, first: &Type, random: &mut Rng) -> Attr {
        let rank = first.rank() as i64;
        match self.kind {
            AttrKind::Flag => Attr::Flag,
            AttrKind::Axis => Attr::Int(random.i64(-rank..rank.max(1))),
            AttrKind::Float => Attr::Float(pick(random, &[2.0, 3.0, -1.0, 0.5, 0.1])),
            AttrKind::Str => Attr::string(pick(random, &["a", "b"])),
            AttrKind::Word(words) => Attr::string(pick(random, words)),
            AttrKind::Floats => Attr::List((0..rank).map(|_| Attr::Float(1.25)).collect()),
            AttrKind::Elem => Attr::Elem(pick(random, &ElemType::ALL)),
            AttrKind::Permutation => Attr::sizes(&permutation(first.rank(), random)),
            AttrKind::Axes => {
                Attr::sizes(&permutation(first.rank(), random)[..random.usize(..=first.rank())])
            }
            AttrKind::Shape => Attr::sizes(&shape_near(first.shape(), random)),
            AttrKind::PerAxis => {
                Attr::ints((0..rank).map(|_| pick(random, &[0, 0, 0, 1, 1, 1, 2, -1])))
            }
            AttrKind::EndPerAxis => {
                Attr::ints((0..rank).map(|_| pick(random, &[9, 9, 9, 2, 1, -1])))
            }
            AttrKind::PerSpatialAxis => {
                let entry = random.i64(0..3);
                Attr::ints((2..rank).map(|_| entry))
            }
            AttrKind::Int | AttrKind::IntOrInts => Attr::Int(random.i64(1..=2)),
            AttrKind::Dense | AttrKind::Symbol => {
                unimplemented!("only constants and calls have one")
            }
        }
    }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub(crate) fn permutation(rank: usize, random: &mut Rng) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..rank).collect();
    random.shuffle(&mut axes);
    axes
}

/// A shape to reshape or to expand to.
pub(crate) fn shape_near(shape: &[usize], random: &mut Rng) -> Vec<usize> {
    let mut near = shape.to_vec();
    match random.u32(..6) {
        0 => near.insert(random.usize(..=shape.len()), 1),
        1 => near.retain(|&size| size != 1),
        2 => random.shuffle(&mut near),
        3 => near = vec![shape.iter().product()],
        4 => near.insert(0, 2),
        _ => near.iter_mut().for_each(|size| *size = if *size == 1 { 2 } else { *size }),
    }
    near
}
