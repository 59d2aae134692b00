//! Checks the definitions, and defines an op with several results for the property tests.

use super::{AttrDef, Elems, OpDef, OpKind};
use crate::tensor::{ElemType, Type};

const LIMIT: AttrDef<f64> = AttrDef::float("limit").or(1.0);

pub(crate) static SATURATE: OpDef =
    OpDef::pure("test.saturate", &["x"], "`x` with no element above `limit`, and which were.")
        .attrs(&[LIMIT.spec])
        .infer_several(|op| {
            let x = op.operand(0, Elems::Numbers)?;
            Ok(vec![x.clone(), Type::new(ElemType::I1, x.shape())?])
        })
        .evaluate_several(|op, outs| {
            let (x, limit) = (op.operands[0], op.get(LIMIT));
            outs[0].fill(x.numbers().map(|x: f64| x.min(limit)));
            outs[1].fill(x.numbers().map(|x: f64| i128::from(x > limit)));
        });

#[test]
fn built_in_definitions_are_consistent() {
    for kind in OpKind::ALL {
        assert_eq!(kind.def().contradiction(), None, "{kind}");
        assert_eq!(OpKind::ALL.iter().filter(|other| other.name() == kind.name()).count(), 1);
    }
}
