//! Plausible attribute values, by their declared kind.

use super::Generator;
use crate::dialect::{AttrKind, AttrSpec};
use crate::ir::{Attr, Attrs, ElemType, OpKind, Type};

impl Generator<'_, '_> {
    /// `first` is the type of the first operand.
    pub(super) fn attrs_for(&mut self, kind: OpKind, first: &Type) -> Attrs {
        let mut attrs = Attrs::new();
        for declared in kind.def().attrs {
            if declared.is_required() || self.random.bool() {
                attrs = attrs.with(declared.name, self.attr(declared, first));
            }
        }
        if self.mix.annotations && self.chance(15) {
            let (name, value) = match self.random.u32(..4) {
                0 => ("inplace_priority", Attr::Float(self.pick(&[0.0, 1e-8, 50.0, 1e8]))),
                1 => ("outline_tag", Attr::Int(self.random.i64(0..2))),
                2 => ("my.note", Attr::string("a \"note\"\\\n// é }")),
                _ => (
                    "my.list",
                    Attr::List(
                        [
                            Attr::Float(f64::INFINITY),
                            Attr::Float(1e-8),
                            Attr::Bool(true),
                            Attr::ints([]),
                        ]
                        .into(),
                    ),
                ),
            };
            attrs = attrs.with(name, value);
        }
        attrs
    }

    fn attr(&mut self, declared: &AttrSpec, first: &Type) -> Attr {
        let rank = first.rank() as i64;
        match declared.kind {
            AttrKind::Flag => Attr::Flag,
            AttrKind::Axis => Attr::Int(self.random.i64(-rank..rank.max(1))),
            AttrKind::Float => Attr::Float(self.pick(&[2.0, 3.0, -1.0, 0.5, 0.1])),
            AttrKind::Str => Attr::string(self.pick(&["a", "b"])),
            AttrKind::Word(words) => Attr::string(self.pick(words)),
            AttrKind::Floats => Attr::List((0..rank).map(|_| Attr::Float(1.25)).collect()),
            AttrKind::Elem => Attr::Elem(self.pick(&ElemType::ALL)),
            AttrKind::Permutation => Attr::sizes(&self.permutation(first.rank())),
            AttrKind::Axes => {
                Attr::sizes(&self.permutation(first.rank())[..self.random.usize(..=first.rank())])
            }
            AttrKind::Shape => Attr::sizes(&self.shape_near(first.shape())),
            AttrKind::PerAxis => {
                Attr::ints((0..rank).map(|_| self.pick(&[0, 0, 0, 1, 1, 1, 2, -1])))
            }
            AttrKind::EndPerAxis => Attr::ints((0..rank).map(|_| self.pick(&[9, 9, 9, 2, 1, -1]))),
            AttrKind::PerSpatialAxis => {
                let entry = self.random.i64(0..3);
                Attr::ints((2..rank).map(|_| entry))
            }
            AttrKind::Int | AttrKind::IntOrInts => Attr::Int(self.random.i64(1..=2)),
            AttrKind::Dense | AttrKind::Symbol => {
                unimplemented!("only constants and calls have one")
            }
        }
    }

    pub(super) fn permutation(&mut self, rank: usize) -> Vec<usize> {
        let mut axes: Vec<usize> = (0..rank).collect();
        self.random.shuffle(&mut axes);
        axes
    }

    /// A shape to reshape or to expand to.
    pub(super) fn shape_near(&mut self, shape: &[usize]) -> Vec<usize> {
        let mut near = shape.to_vec();
        match self.random.u32(..6) {
            0 => near.insert(self.random.usize(..=shape.len()), 1),
            1 => near.retain(|&size| size != 1),
            2 => self.random.shuffle(&mut near),
            3 => near = vec![shape.iter().product()],
            4 => near.insert(0, 2),
            _ => near.iter_mut().for_each(|size| *size = if *size == 1 { 2 } else { *size }),
        }
        near
    }
}
