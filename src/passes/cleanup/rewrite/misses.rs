//! Where each rule came nearest to matching.

use super::matcher::{Miss, Reason, maker};
use crate::base::{Diagnostic, Severity, count};
use crate::ir::Module;
use crate::rules::Rule;

/// The remark is made at once, since its ops may yet be rewritten.
#[derive(Clone, Default)]
pub(super) struct NearestMiss(Option<(usize, Diagnostic)>);

impl NearestMiss {
    pub fn consider(&mut self, rule: &Rule, module: &Module, miss: &Miss) {
        if self.0.as_ref().is_none_or(|(progress, _)| *progress < miss.progress) {
            let message = format!("`{}` does not match: {}", rule.name(), why(rule, module, miss));
            let remark = module.remark(miss.op, message);
            let remark =
                remark.with_note_in(&rule.source, miss.part, "this part of the rule does not fit");
            self.0 = Some((miss.progress, remark));
        }
    }

    /// Of a rule that has matched somewhere, only a miss past its root is worth a remark.
    pub fn into_remark(self, rule: &Rule, has_matched: bool) -> Option<Diagnostic> {
        match self.0 {
            Some((progress, remark)) => (progress > 0 || !has_matched).then_some(remark),
            None if has_matched => None,
            None => {
                let (name, root) = (rule.name(), rule.root());
                let message =
                    format!("`{name}` does not match: the program has no `{}`", root.kind);
                Some(Diagnostic { severity: Severity::Remark, ..rule.error(root.name, message) })
            }
        }
    }
}

fn why(rule: &Rule, module: &Module, miss: &Miss) -> String {
    let name = |value| format!("`%{}`", module.name(value));
    match &miss.reason {
        &Reason::NotMadeBy(value, kind) => match maker(module, value).map(|op| module.kind(op)) {
            Some(other) if other == kind => {
                format!("{} is another result of `{kind}`", name(value))
            }
            Some(other) => format!("{} comes from `{other}`, not from `{kind}`", name(value)),
            None => format!("{} is an argument, and does not come from `{kind}`", name(value)),
        },
        &Reason::InAnotherRegion(value) => format!("{} is made in another region", name(value)),
        &Reason::OperandCount(wanted) => {
            format!("this op does not have {}", count(wanted, "operand"))
        }
        &Reason::NotTheSame(first, second) => {
            format!(
                "`{}` cannot be both {} and {}",
                rule.text(miss.part),
                name(first),
                name(second)
            )
        }
        Reason::Attr(attr) => match module.attrs(miss.op).get(attr) {
            None if module.constant(miss.op).is_some() => "this constant is in a file".to_owned(),
            None => format!("this op has no `{attr}`"),
            Some(crate::ir::Attr::Flag) => format!("this op has `{attr}`"),
            Some(value) => format!("its `{attr}` is {value}"),
        },
        &Reason::Type(value) => format!("{} is {}", name(value), module.ty(value)),
        Reason::Condition => format!("`{}` does not hold", rule.text(miss.part)),
        Reason::Replacement(why) => format!("the replacement would not be valid: {why}"),
    }
}
