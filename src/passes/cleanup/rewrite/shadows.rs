//! Finds the rules that never get their turn: an earlier rule matches in every instance of them.

use std::sync::Arc;

use super::matcher::match_rule;
use crate::base::{Diagnostic, Severity};
use crate::ir::Module;
use crate::rules::{Instances, Rule, Term};

const INSTANCES: usize = 200;

pub(in crate::passes::cleanup) fn warnings(
    rules: &[Arc<Rule>],
) -> impl Iterator<Item = Diagnostic> {
    rules.iter().enumerate().filter_map(|(position, rule)| {
        let earlier = shadowing(rule, &rules[..position])?;
        let (name, other) = (rule.name(), earlier.name());
        let message =
            format!("`{name}` is shadowed: `{other}` comes first, and matches wherever it does");
        let warning = Diagnostic { severity: Severity::Warning, ..rule.error(rule.name, message) };
        let warning =
            warning.with_note_in(&earlier.source, earlier.name, format!("`{other}` is here"));
        Some(warning.with_help("put the more particular rule first"))
    })
}

fn shadowing<'r>(rule: &Rule, earlier: &'r [Arc<Rule>]) -> Option<&'r Rule> {
    // An instance has its operands in one order, and no other users of its values.
    let is_comparable = |other: &&Arc<Rule>| {
        let mut parts = other.conditions.iter().flat_map(|condition| condition.walk());
        rule.pattern.ops.iter().any(|op| op.kind == other.root().kind)
            && (other.commutes || !rule.commutes)
            && !parts.any(|part| matches!(part.term, Term::Call(it, _) if it.name == "used_once"))
    };
    let mut suspects: Vec<&Arc<Rule>> = earlier.iter().filter(is_comparable).collect();
    let mut instances = Instances::new(rule).take(INSTANCES);
    while !suspects.is_empty()
        && let Some(instance) = instances.next()
    {
        let mut module: Module = instance.pattern_text().parse().ok()?;
        module.rewrite(|module| {
            suspects.retain(|other| {
                let mut roots =
                    module.walk_all().filter(|&op| module.kind(op) == other.root().kind);
                roots.any(|op| match_rule(other, module, op).is_ok())
            });
        });
    }
    suspects.first().map(|rule| &***rule)
}
