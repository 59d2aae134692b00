//! Applies rules that are written in `.gir`.
//!
//! | Question | File |
//! |---|---|
//! | Which rules are worth trying on this op? | `index` |
//! | Do these ops fit this pattern, and if not, why? | `matcher`, `misses` |
//! | May they be replaced, and what do the new ops inherit? | `substitute` |
//! | Which rule goes first, and do the rules ever stop? | `rule_set` |
//! | Can this rule ever apply? | `shadows` |

mod index;
mod matcher;
mod misses;
mod rule_set;
pub(super) mod shadows;
mod substitute;

pub(super) use self::rule_set::RuleSet;
pub(super) use self::substitute::Substitution;
use super::driver::apply_patterns;
use crate::base::{Diagnostic, Severity};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;
use crate::rules::test_all;

pub(crate) const PASS: Pass = Pass::new("rewrite", "Test your own rules, and apply them", run)
    .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
The [rules](rules.md) are those in the input, and then those of each `--rules FILE`. Each is first
run on many small cases, and one whose two sides differ is an error. `--remarks` shows where each
rule came nearest to matching, and `--statistics` how often it applied. Below, the input also
holds a rule that turns two `neg`s of `%x` into `%x`.";

const EXAMPLE: &str = "\
rule @double_negation(%x) {
  %a = neg(%x)
  %b = neg(%a)
  return %b
} => {
  return %x
}

func @main(%x: tensor<4xf32>) {
  %minus = neg(%x)
  %plus = neg(%minus)
  %y = relu(%plus)
  return %y
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let rules = [module.rules(), context.rules].concat();
    if rules.is_empty() {
        let warning = Diagnostic::new(Severity::Warning, "`rewrite` has no rules to apply");
        context.emit(warning.with_help("write a `rule` in the input, or give `--rules FILE`"));
        return Ok(());
    }
    test_all(&rules).into_iter().for_each(|error| context.emit(error));
    if context.report.has_failed() {
        return Ok(());
    }
    shadows::warnings(&rules).for_each(|warning| context.emit(warning));
    let mut rule_set = RuleSet::new(&rules, module);
    if context.wants_remarks {
        rule_set.keep_nearest_misses();
    }
    apply_patterns(&mut rule_set, module, context);
    rules.iter().for_each(|rule| context.count_named(rule.name(), 0));
    rule_set.finish(context)
}
