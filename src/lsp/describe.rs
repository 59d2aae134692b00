//! The Markdown that hovers and completions show.

use gen_lsp_types::{MarkupContent, MarkupKind};

use super::part::Part;
use crate::base::count;
use crate::dialect::AttrSpec;
use crate::ir::{FuncId, OpKind, Placement, Type, ValueId};
use crate::passes::Pass;
use crate::text::{Statement, StatementKind};

/// The attributes that have the same meaning wherever they stand.
const COMMON_ATTRS: &[(&str, &str)] = &[
    ("ipu", "The IPU that runs an op, or that holds an argument."),
    ("stage", "The pipeline stage that runs it."),
    ("view", "The result is its operands' own elements, and no copy."),
    ("inplace", "The index of the operand that the result overwrites."),
    ("inplace_priority", "A hint to the `inplace` pass."),
    ("outline_tag", "A hint to the `outline` pass."),
    ("cost_us", "The microseconds that it takes, in place of the estimate."),
    ("variable", "A weight. Its final contents are part of the result."),
    ("per_replica", "The variable starts different on each replica."),
    ("stale", "A pipeline may read the variable in an earlier stage than it updates it."),
    ("optimizer", "A read-only hyperparameter, delivered outside the pipeline."),
    ("broadcast", "The input is the same on every replica."),
    ("name", "Its name outside the program."),
    ("replicas", "How many copies of the program run side by side."),
];

pub(super) fn markdown(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}

/// The fence is longer than any run of backquotes in a name or a string.
pub(super) fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}gir\n{text}\n{fence}\n")
}

/// `%x: tensor<2xf32>`, and below it `8 bytes, IPU 1, stage 1`.
pub(super) fn value(part: &Part, name: &str, value: ValueId) -> String {
    let Placement { ipu, stage } = part.home(value);
    let facts = [
        part.type_of(value).map(bytes),
        ipu.map(|ipu| format!("IPU {ipu}")),
        stage.map(|stage| format!("stage {stage}")),
    ];
    code(&typed(part, name, value)) + &facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn typed(part: &Part, name: &str, value: ValueId) -> String {
    part.type_of(value).map_or_else(|| name.to_owned(), |ty| format!("{name}: {ty}"))
}

fn bytes(ty: &Type) -> String {
    let exact = count(ty.byte_count(), "byte");
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|&(bits, _)| ty.byte_count() >> bits > 0) {
        Some((bits, unit)) => {
            format!("{exact} ({:.1} {unit})", ty.byte_count() as f64 / (1_u64 << bits) as f64)
        }
        None => exact,
    }
}

/// Each argument of a function, as in `%x: tensor<2xf32>`.
pub(super) fn arguments(part: &Part, function: FuncId) -> Vec<String> {
    let arguments = part.module.arguments(part.module.body(function)).iter();
    arguments.map(|&each| typed(part, &format!("%{}", part.module.name(each)), each)).collect()
}

/// ` -> (types)`; nothing if a function has no results, or they are unknown.
pub(super) fn results(part: &Part, function: FuncId) -> String {
    let types = part.type_list(part.returned(function)).filter(|types| !types.is_empty());
    types.map_or_else(String::new, |types| format!(" -> ({types})"))
}

/// `(%x: tensor<2xf32>) -> (tensor<2xf32>)`.
pub(super) fn signature(part: &Part, function: FuncId) -> String {
    format!("({}){}", arguments(part, function).join(", "), results(part, function))
}

/// A function's header with its inferred results, or the first line of anything else.
pub(super) fn global(part: &Part, statement: &Statement) -> String {
    match statement.kind {
        StatementKind::Function(function) => {
            let private = if part.module.is_private(function) { "private " } else { "" };
            format!("func {private}{}{}", part.module.symbol(function), signature(part, function))
        }
        _ => part.text(statement.span).lines().next().unwrap_or_default().to_owned(),
    }
}

/// How an op is written, as in `add(a, b)`.
pub(super) fn op_form(kind: OpKind) -> String {
    match kind {
        OpKind::Call => "call @function(arguments*)".to_owned(),
        OpKind::Constant => "constant dense<...> : type".to_owned(),
        OpKind::If => "if %condition { ... } else { ... }".to_owned(),
        OpKind::Loop => "loop %i to N while(...) carry(...) capture(...) { ... }".to_owned(),
        OpKind::Return => "return values*".to_owned(),
        OpKind::Yield => "yield values* scan(...) while(...)".to_owned(),
        _ => format!("{kind}({})", kind.def().operands.join(", ")),
    }
}

/// What an op does, and its attributes.
pub(super) fn op(kind: OpKind) -> String {
    let attrs =
        kind.def().attrs.iter().filter(|_| !matches!(kind, OpKind::Call | OpKind::Constant));
    let entries = attrs.map(|attr| format!("\n- {}", attr.reference_entry()));
    format!("{}\n{}", kind.def().summary, entries.collect::<String>())
}

/// `None` for an attribute that is the user's own.
pub(super) fn attr(name: &str, declared: Option<&AttrSpec>) -> Option<String> {
    let meaning = COMMON_ATTRS.iter().find(|(common, _)| *common == name);
    let paragraphs = [declared.map(AttrSpec::reference_entry), meaning.map(|it| it.1.to_owned())];
    paragraphs.into_iter().flatten().reduce(|first, second| format!("{first}\n\n{second}"))
}

pub(super) fn pass(pass: &Pass) -> String {
    let options = pass.options.iter().map(|option| {
        let note = option.presence.note();
        format!("\n- `{}={}` ({note}): {}", option.name, option.example, option.help)
    });
    format!("{}.\n{}\n\n{}", pass.summary, options.collect::<String>(), pass.description)
}
