//! Type inference and verification, in one sweep over each function, callees first.
//!
//! A missing type is filled in, and a present one is checked. An op that is wrong leaves its
//! results without a type, and ops that use such a value are not blamed for it, so each finding is
//! an independent mistake.

mod attributes;
mod control;
mod function;
mod op;
mod written;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use attributes::check_op_attrs;
pub(crate) use function::{ARGUMENT_ATTRS, MODULE_ATTRS, RESULT_ATTRS};
pub(crate) use op::check_arity;

use crate::base::{Diagnostic, Note, Span, Suggester, Table};
use crate::dialect::{OpError, Part};
use crate::ir::{AttrsId, FuncId, Module, OpId, OpKind, Storage, TypeId, ValueId};

/// What holds the part that a [`Finding`] points at.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Site {
    Module,
    Function(FuncId),
    Argument(ValueId),
    Result(FuncId, usize),
    Op(OpId),
}

#[derive(Debug)]
pub(crate) struct Finding {
    pub site: Site,
    pub error: OpError,
    pub note: Option<Note>,
}

impl Finding {
    /// The span of the site as a whole.
    pub fn site_span(&self, module: &Module) -> Option<Span> {
        match self.site {
            Site::Module => None,
            Site::Function(function) | Site::Result(function, _) => module.function_span(function),
            Site::Argument(value) => module.value_span(value),
            Site::Op(op) => module.span(op),
        }
    }

    pub fn into_diagnostic(self, module: &Module, span: Option<Span>) -> Diagnostic {
        let mut diagnostic = match self.site {
            Site::Op(op) => {
                let error = module.error(op, self.error.message);
                Diagnostic { span: span.or(error.span), ..error }
            }
            _ => Diagnostic::error(self.error.message).at(span),
        };
        diagnostic.notes.extend(self.note);
        diagnostic
    }
}

/// What the text said that the IR has no place for.
#[derive(Default)]
pub(crate) struct Written {
    /// The ops that the parser has already reported.
    pub broken_ops: FxHashSet<OpId>,
    /// Likewise the functions, whose signatures are then unknown.
    pub broken_functions: FxHashSet<FuncId>,
    /// The types after a function's `->`; `None` where one was malformed.
    pub signatures: FxHashMap<FuncId, Vec<Option<TypeId>>>,
    /// Types written for operands, where they were not seen to be right at once.
    pub operand_types: Vec<(OpId, usize, TypeId)>,
    pub bare_hex: Vec<BareHex>,
}

/// An attribute that was written in hex with no type, and so was read as an integer.
pub(crate) struct BareHex {
    pub op: OpId,
    pub name: String,
    pub number: Span,
}

impl Module {
    /// Checks every rule of the language, and gives the errors if any is broken.
    pub fn verify(&mut self) -> Result<(), Vec<Diagnostic>> {
        const MOST_ERRORS: usize = 20;
        let findings = infer_and_verify(self, None, MOST_ERRORS).findings;
        let locate = |finding: Finding| {
            let span = finding.site_span(self);
            finding.into_diagnostic(self, span)
        };
        if findings.is_empty() { Ok(()) } else { Err(findings.into_iter().map(locate).collect()) }
    }
}

pub(crate) struct Outcome {
    pub findings: Vec<Finding>,
    /// Whether an op was given results that the text did not name.
    pub added_results: bool,
}

/// `written` is given when the module has just been parsed. Stops soon after `limit` findings.
pub(crate) fn infer_and_verify(
    module: &mut Module,
    written: Option<&Written>,
    limit: usize,
) -> Outcome {
    let mut verifier = Verifier {
        module,
        written,
        limit,
        outcome: Outcome { findings: Vec::new(), added_results: false },
        known_good: FxHashMap::default(),
        is_visible: Table::default(),
        suggester: Suggester::default(),
    };
    verifier.module_and_functions();
    verifier.outcome
}

/// All that decides whether an op with an inferred result is valid, and its type. The last
/// part packs the types of up to four operands, which makes it quick to hash.
type Shape = (OpKind, Storage, AttrsId, u128);

struct Verifier<'a> {
    module: &'a mut Module,
    written: Option<&'a Written>,
    limit: usize,
    outcome: Outcome,
    /// Large programs repeat a few thousand shapes of op, so most ops are one lookup.
    known_good: FxHashMap<Shape, TypeId>,
    /// Unused after parsing, which resolves only visible names.
    is_visible: Table<ValueId, bool>,
    suggester: Suggester,
}

impl Verifier<'_> {
    fn report(&mut self, site: Site, error: OpError) {
        self.outcome.findings.push(Finding { site, error, note: None });
    }

    fn report_op(&mut self, op: OpId, part: Part, message: impl Into<String>) {
        self.report(Site::Op(op), part.error(message));
    }

    /// Adds a note to the last finding.
    fn note(&mut self, span: Option<Span>, message: impl Into<String>) {
        if let Some(finding) = self.outcome.findings.last_mut() {
            finding.note = Some(Note::new(span, message));
        }
    }

    fn is_broken(&self, op: OpId) -> bool {
        self.written.is_some_and(|written| {
            !written.broken_ops.is_empty() && written.broken_ops.contains(&op)
        })
    }

    fn is_broken_function(&self, function: FuncId) -> bool {
        self.written.is_some_and(|written| written.broken_functions.contains(&function))
    }

    /// The two types as text, when both are known and they differ.
    fn mismatch(&self, a: Option<TypeId>, b: Option<TypeId>) -> Option<(String, String)> {
        let text = |ty| self.module.type_by_id(ty).to_string();
        a.zip(b).filter(|(a, b)| a != b).map(|(a, b)| (text(a), text(b)))
    }
}
