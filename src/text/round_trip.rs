//! Checks that a module reads back from its own text, in both forms.

use std::io::{self, Write};

use super::print::{in_memory, print};
use super::print_generic::print_generic;
use super::print_locations::ShownLocations;
use crate::base::{Diagnostic, unified_diff};
use crate::ir::Module;

type Printer = fn(&Module, ShownLocations, &mut dyn Write) -> io::Result<()>;

pub(crate) fn check_round_trip(module: &Module) -> Result<(), Diagnostic> {
    check_form(module, "usual", print)?;
    check_form(module, "generic", print_generic)
}

fn check_form(module: &Module, form: &str, printer: Printer) -> Result<(), Diagnostic> {
    let failure = |detail: String| {
        Diagnostic::error(format!("the program does not survive printing in the {form} form"))
            .with_note(None, detail)
    };
    let text_of = |printer: Printer, module, shown| in_memory(|sink| printer(module, shown, sink));
    let text = text_of(printer, module, ShownLocations::Given);
    let again: Module = text.parse().map_err(|error: Diagnostic| failure(error.message))?;
    // What a printer leaves out, it leaves out both times. The generic form shows whether it did.
    let pairs = [
        [text, text_of(printer, &again, ShownLocations::Given)],
        [module, &again].map(|module| text_of(print_generic, module, ShownLocations::None)),
    ];
    match pairs.iter().find(|[before, after]| before != after) {
        Some([before, after]) => Err(failure(unified_diff(before, after, "printed", "read back"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printer_that_loses_or_garbles_something_is_caught() {
        let module: Module = "func @f(%x: tensor<f32>) { %y = relu(%x) {ipu = 1} return }"
            .parse()
            .expect("it is valid");
        let lossy: Printer =
            |module, _, out| out.write_all(module.to_string().replace(" {ipu = 1}", "").as_bytes());
        let garbled: Printer =
            |module, _, out| out.write_all(module.to_string().replace("relu", "rleu").as_bytes());
        let note = |printer| check_form(&module, "", printer).unwrap_err().notes.remove(0).message;
        assert!(note(lossy).contains("ipu = 1"));
        assert!(note(garbled).contains("unknown op"));
        assert_eq!(check_round_trip(&module), Ok(()));
    }
}
