//! What a pass consists of, and what it is given when it runs.

use std::rc::Rc;
use std::sync::Arc;

use crate::analysis::{Analyses, Analysis};
use crate::base::{Diagnostic, Severity, Target};
use crate::interp::Relation;
use crate::ir::Module;
use crate::rewrite::Rewriter;
use crate::rules::Rule;

pub(super) type Transform = fn(&mut Rewriter<'_>, &mut Context<'_>) -> Result<(), Diagnostic>;
type Inspect = fn(&Module, &mut Context<'_>) -> Result<(), Diagnostic>;

/// A named transformation or report.
#[derive(Debug)]
pub struct Pass {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) options: &'static [PassOption],
    pub(crate) body: Body,
    pub(crate) orders_own_writes: bool,
    pub(crate) builds_pipeline: bool,
    pub(crate) description: &'static str,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test makes the manual from it"))]
    pub(crate) example: &'static str,
}

#[derive(Debug)]
pub(crate) enum Body {
    Transform(Transform),
    Inspect(Inspect),
    Sequence(&'static [&'static Pass]),
}

impl Pass {
    /// A pass that calls `run` on the whole module. `summary` is one short line.
    ///
    /// If the module passed `verify-alias`, any `after` that it takes to keep it so is added when
    /// `run` returns. If it was a finished pipeline, it is finished again. If that cannot be done,
    /// or the overlapped run may have changed, the pass is undone and a warning says why.
    pub const fn new(name: &'static str, summary: &'static str, run: Transform) -> Self {
        Self::with_body(name, summary, Body::Transform(run))
    }

    /// A pass that reports on the module or checks it, and cannot change it.
    pub const fn inspecting(name: &'static str, summary: &'static str, run: Inspect) -> Self {
        Self::with_body(name, summary, Body::Inspect(run))
    }

    /// A name for several passes, which run in order with their default options.
    pub const fn sequence(
        name: &'static str,
        summary: &'static str,
        passes: &'static [&'static Self],
    ) -> Self {
        Self::with_body(name, summary, Body::Sequence(passes))
    }

    const fn with_body(name: &'static str, summary: &'static str, body: Body) -> Self {
        Self {
            name,
            summary,
            options: &[],
            body,
            orders_own_writes: false,
            builds_pipeline: false,
            description: "",
            example: "",
        }
    }

    /// Spares the pass manager the search for missing `after`s, since the pass adds its own.
    #[must_use]
    pub(crate) const fn ordering_own_writes(self) -> Self {
        Self { orders_own_writes: true, ..self }
    }

    /// For a step toward a finished pipeline, which may alter hazards on the way. The pass manager
    /// then undoes it only if it adds a program's first hazard, or leaves a finished pipeline beyond
    /// repair.
    #[must_use]
    pub const fn building_pipeline(self) -> Self {
        Self { builds_pipeline: true, ..self }
    }

    /// Declares its options.
    #[must_use]
    pub const fn with_options(self, options: &'static [PassOption]) -> Self {
        Self { options, ..self }
    }

    /// Its entry in the manual: Markdown that follows the summary, and a small program. The manual
    /// shows that program before and after the pass, with each option at its example value.
    #[must_use]
    pub const fn documented(self, description: &'static str, example: &'static str) -> Self {
        Self { description, example, ..self }
    }

    /// What `-p` calls it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in one line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }
}

/// An option of a pass, as in `unroll-loops{max-trips=4}`.
#[derive(Debug)]
pub struct PassOption {
    pub(crate) name: &'static str,
    pub(crate) help: &'static str,
    pub(crate) kind: OptionKind,
    /// The default. If it has none, a value to show in messages and to test with, which may be empty.
    pub(crate) example: &'static str,
    pub(crate) presence: Presence,
}

/// What it means to leave an option out.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Presence {
    Defaulted,
    Required,
    Optional,
}

impl Presence {
    /// What to say beside an option's example.
    pub fn note(&self) -> &'static str {
        match self {
            Self::Defaulted => "default",
            Self::Required => "required",
            Self::Optional => "optional",
        }
    }
}

#[derive(Debug)]
pub(crate) enum OptionKind {
    Integer { lowest: u64, highest: u64 },
    Number,
    Text,
    Names,
}

impl PassOption {
    /// A whole number from `lowest` to `highest`.
    pub const fn integer(
        name: &'static str,
        default: &'static str,
        [lowest, highest]: [u64; 2],
        help: &'static str,
    ) -> Self {
        Self {
            name,
            help,
            kind: OptionKind::Integer { lowest, highest },
            example: default,
            presence: Presence::Defaulted,
        }
    }

    /// Any number but NaN.
    pub const fn number(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self {
            name,
            help,
            kind: OptionKind::Number,
            example: default,
            presence: Presence::Defaulted,
        }
    }

    /// A word.
    pub const fn text(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { name, help, kind: OptionKind::Text, example: default, presence: Presence::Defaulted }
    }

    /// The names of values, with commas between: `a,b`. Read it with [`Context::names`].
    pub const fn names(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { kind: OptionKind::Names, ..Self::text(name, default, help) }
    }

    /// Makes the user give it. Its default then serves only as an example.
    #[must_use]
    pub const fn required(self) -> Self {
        Self { presence: Presence::Required, ..self }
    }

    /// Lets it have no value, which [`Context::optional`] tells. Its default then serves only as an
    /// example.
    #[must_use]
    pub const fn optional(self) -> Self {
        Self { presence: Presence::Optional, ..self }
    }

    /// Its value when it is left out. Only an option that has a default has one that is not empty.
    pub(crate) fn unsaid(&self) -> &'static str {
        if self.presence == Presence::Defaulted { self.example } else { "" }
    }
}

/// A running pass's options and analyses, and where it sends everything but its edits.
pub struct Context<'a> {
    pub(super) options: &'a [(&'static str, String)],
    pub(super) target: Target,
    /// Those from outside the input.
    pub(super) rules: &'a [Arc<Rule>],
    pub(super) wants_remarks: bool,
    pub(super) analyses: &'a mut Analyses,
    pub(super) report: Report,
}

/// What passes have to say, besides their edits.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Whether they edited the module.
    pub changed: bool,
    /// Their warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// What passes such as `print-alias` write, as comment lines.
    pub comments: String,
    pub(crate) relation: Relation,
    pub(crate) statistics: Vec<(String, usize)>,
}

impl Report {
    /// Whether there is an error. The module may then be half rewritten.
    pub(crate) fn has_failed(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }
}

impl Context<'_> {
    /// An analysis of the module as it is now. It is built only if no pass has asked for it since
    /// the last edit that spoils it.
    ///
    /// After erasing ops, call [`Rewriter::settle_constraints`] before asking about their order.
    pub fn analysis<A: Analysis>(&mut self, module: &Module) -> Rc<A> {
        self.analyses.get(module)
    }

    /// The value of an option: a `u64` or narrower for an integer, an `f64` for a number, or a
    /// `String`.
    ///
    /// # Panics
    /// If the pass has no such option, or its declaration allows values that `T` cannot hold.
    pub fn option<T: std::str::FromStr>(&self, name: &str) -> T {
        let value = self.options.iter().find(|(declared, _)| *declared == name);
        value
            .and_then(|(_, text)| text.parse().ok())
            .unwrap_or_else(|| panic!("`{name}` is not declared with this type"))
    }

    /// The machine that `--target` describes.
    pub fn target(&self) -> Target {
        self.target
    }

    /// As [`Self::option`], for one that is [optional](PassOption::optional).
    pub fn optional<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        (!self.option::<String>(name).is_empty()).then(|| self.option(name))
    }

    /// The [names](PassOption::names) in an option, without any `%`.
    pub fn names(&self, name: &str) -> Vec<String> {
        let list: String = self.option(name);
        list.split_terminator(',').map(|name| name.trim_start_matches('%').to_owned()).collect()
    }

    /// Reports a warning, or an error that need not end the pass at once but does fail it.
    pub fn emit(&mut self, diagnostic: Diagnostic) {
        self.report.diagnostics.push(diagnostic);
    }

    /// Reports a remark. It is built only if remarks were asked for.
    pub fn remark(&mut self, remark: impl FnOnce() -> Diagnostic) {
        if self.wants_remarks {
            self.report.diagnostics.push(remark());
        }
    }

    /// Tells `--verify-equivalence` that the pass changes what the program computes, and how.
    pub fn declare(&mut self, relation: Relation) {
        self.report.relation = relation;
    }

    /// Adds to a figure that `--statistics` shows.
    pub fn count(&mut self, what: &'static str, amount: usize) {
        self.count_named(what, amount);
    }

    pub(super) fn count_named(&mut self, what: &str, amount: usize) {
        match self.report.statistics.iter_mut().find(|(name, _)| name == what) {
            Some((_, total)) => *total += amount,
            None => self.report.statistics.push((what.to_owned(), amount)),
        }
    }

    /// Adds a line to the report, which is printed as a comment ahead of the IR.
    pub fn report(&mut self, line: impl std::fmt::Display) {
        for line in line.to_string().split(['\n', '\r']) {
            self.report.comments.extend(["// ", line, "\n"]);
        }
    }
}
