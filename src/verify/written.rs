//! Checks what the text said and the IR does not keep, once every type is known.

use rustc_hash::FxHashSet;

use super::{BareHex, Site, Verifier, Written};
use crate::dialect::{AttrKind, Part, is_hint};
use crate::ir::{ElemType, OpId};

impl Verifier<'_> {
    pub(super) fn operand_types(&mut self, written: &Written) {
        for &(op, index, claimed) in &written.operand_types {
            let Some(&operand) = self.module.operands(op).get(index) else { continue };
            if let Some((actual, claimed)) =
                self.mismatch(self.module.known_type(operand), Some(claimed))
            {
                let message = format!("this is {actual}, but its type is written as {claimed}");
                self.report_op(op, Part::Operand(index), message);
            }
        }
    }

    /// Where a float is wanted, `0xFF800000` means bits, and must not pass for 4286578688.
    pub(super) fn bare_hex(&mut self, written: &Written) {
        let mistakes: Vec<_> =
            written.bare_hex.iter().filter_map(|hex| Some((hex, self.float_meant(hex)?))).collect();
        // Whatever was said of the integer's value is beside the point.
        let misread: FxHashSet<(OpId, &str)> =
            mistakes.iter().map(|(hex, _)| (hex.op, hex.name.as_str())).collect();
        self.outcome.findings.retain(|finding| match (finding.site, &finding.error.part) {
            (Site::Op(op), Part::AttrValue(name)) => !misread.contains(&(op, name.as_str())),
            _ => true,
        });
        for (BareHex { op, name, number }, float) in mistakes {
            let text = &self.module.source().text()[number.range()];
            let message = format!(
                "`{name}` is a float, but `{text}` is an integer; for a float's bits, write \
                 `{text} : {float}`"
            );
            self.report_op(*op, Part::attr(name), message);
        }
    }

    /// The float type that a number's digits suit; `None` where an integer is right.
    fn float_meant(&self, hex: &BareHex) -> Option<ElemType> {
        let mut declared = self.module.kind(hex.op).def().declared_attrs();
        declared.find(|attr| attr.name == hex.name && attr.kind == AttrKind::Float)?;
        let elem = if is_hint(&hex.name) {
            ElemType::F32
        } else {
            let data = self.module.known_type(*self.module.operands(hex.op).first()?)?;
            self.module.type_by_id(data).elem()
        };
        let bytes = (hex.number.range().len() - "0x".len()).div_ceil(2);
        elem.is_float().then_some(match bytes {
            _ if bytes == elem.size() => elem,
            ..=4 => ElemType::F32,
            _ => ElemType::F64,
        })
    }
}
