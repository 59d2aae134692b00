//! What a module must be like as a whole to be exported.

use rustc_hash::FxHashSet;

use crate::analysis::{Analyses, During, Overwritten, Writes};
use crate::base::{Diagnostic, Table};
use crate::ir::{FuncId, Module};

/// The most ops that expanding calls may add.
const MAX_EXPANSION: usize = 4_000_000;

pub(super) fn only_entry(module: &Module) -> Result<FuncId, Diagnostic> {
    let mut entries = module
        .functions()
        .filter(|&function| !module.is_private(function) && !module.holds_defaults(function));
    let entry = entries.next().ok_or_else(|| Diagnostic::error("there is no entry to export"))?;
    let at = |function, message| Diagnostic::error(message).at(module.function_span(function));
    if let Some(second) = entries.next() {
        let message =
            format!("an ONNX model has one entry, and `{}` is a second", module.symbol(second));
        return Err(at(second, message).with_help("make all functions but one `private`"));
    } else if module.yielded(module.body(entry)).is_empty() {
        let message =
            format!("an ONNX model needs an output, and `{}` has none", module.symbol(entry));
        return Err(at(entry, message));
    }
    Ok(entry)
}

/// Also checks that expanding their calls is feasible.
pub(super) fn reachable_functions(
    module: &Module,
    entry: FuncId,
) -> Result<Vec<FuncId>, Diagnostic> {
    let uncalled: FxHashSet<FuncId> = module.uncalled_functions().into_iter().collect();
    let mut functions = module.call_order().callees_first;
    functions.retain(|function| !uncalled.contains(function));
    let mut sizes = Table::<FuncId, usize>::default();
    for &function in &functions {
        let size = |op| module.callee(op).map_or(1, |callee| sizes[callee]);
        sizes[function] =
            module.walk(module.body(function)).map(size).fold(0, usize::saturating_add);
    }
    if sizes[entry] > module.op_count() + MAX_EXPANSION {
        let message = format!("expanding the calls would add more than {MAX_EXPANSION} ops");
        return Err(Diagnostic::error(message).at(module.function_span(entry)));
    }
    Ok(functions)
}

pub(super) fn check_storage(
    module: &Module,
    entry: FuncId,
    functions: &[FuncId],
) -> Result<(), Diagnostic> {
    let writes = Analyses::default().get::<Writes>(module);
    for &argument in module.arguments(module.body(entry)) {
        if module.argument_attrs(argument).has("variable")
            && let Err(Overwritten { writer: Some(writer), .. }) =
                writes.check(module, argument, During::Always)
        {
            let name = module.name(argument);
            return Err(module
                .error(writer, format!("ONNX cannot express this update of the variable `%{name}`"))
                .with_help("drop `inplace`, and return the new value"));
        }
    }
    let stale =
        functions.iter().find_map(|&function| writes.first_overwritten_read(module, function));
    let Some((reader, Overwritten { value, writer })) = stale else { return Ok(()) };
    let message = format!(
        "ONNX cannot express this read of `%{}` after it is overwritten",
        module.name(value)
    );
    let error =
        module.error(reader, message).with_help("read the result of the op that overwrites it");
    Err(writer.into_iter().fold(error, |error, writer| {
        error.with_note(module.span(writer), format!("by {}", module.describe(writer)))
    }))
}
