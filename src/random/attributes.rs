//! Plausible attribute values, by their declared kind.

use super::Generator;
use crate::dialect::{permutation, shape_near};
use crate::ir::{Attr, Attrs, OpKind, Type};

impl Generator<'_, '_> {
    /// `first` is the type of the first operand.
    pub(super) fn attrs_for(&mut self, kind: OpKind, first: &Type) -> Attrs {
        let mut attrs = Attrs::new();
        for declared in kind.def().attrs {
            if declared.is_required() || self.random.bool() {
                attrs =
                    attrs.with(declared.name, declared.plausible_value(first, &mut self.random));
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

    pub(super) fn permutation(&mut self, rank: usize) -> Vec<usize> {
        permutation(rank, &mut self.random)
    }

    pub(super) fn shape_near(&mut self, shape: &[usize]) -> Vec<usize> {
        shape_near(shape, &mut self.random)
    }
}
