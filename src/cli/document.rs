//! What a tool has to write, and the formats that it can write it in.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use super::files;
use super::input::Input;
use crate::base::Target;
use crate::draw::print_dot;
use crate::ir::Module;
use crate::text::{ShownLocations, has_custom_form, print, print_generic};

/// What came of one part of the input.
#[derive(Default)]
pub(super) struct Document {
    /// Where that part is in the input.
    pub part: Range<usize>,
    /// Whole comment lines, which go ahead of the module.
    pub header: String,
    /// Whether the header makes it a lit test. Otherwise it holds the reports of passes.
    pub is_test: bool,
    pub module: Option<Module>,
    pub locations: ShownLocations,
    /// The machine that a picture gives times for.
    pub target: Target,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Gir,
    #[value(alias = "mlir")]
    Generic,
    Dot,
    Overview,
    Timeline,
    Onnx,
}

impl Format {
    /// The extension decides, except that a model or a `.mlir` file that replaces itself keeps its
    /// format.
    pub fn for_output(path: &Path, input: &Input) -> Self {
        let is_mlir = |path: &Path| files::extension(path) == "mlir";
        let is_in_place = input.is_replaced_by(path);
        match files::extension(path).as_str() {
            _ if is_in_place && input.is_onnx() => Self::Onnx,
            _ if is_in_place && (is_mlir(path) || is_mlir(&files::target_of(path))) => {
                if has_custom_form(input.source().text()) {
                    Self::Gir
                } else {
                    Self::Generic
                }
            }
            "mlir" => Self::Generic,
            "dot" | "gv" => Self::Dot,
            "onnx" => Self::Onnx,
            _ => Self::Gir,
        }
    }

    /// Prints a module in a format that is text.
    pub fn print(
        self,
        module: &Module,
        shown: ShownLocations,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        match self {
            Self::Gir => print(module, shown, out),
            Self::Generic => print_generic(module, shown, out),
            Self::Dot => print_dot(module, out),
            Self::Overview | Self::Timeline | Self::Onnx => {
                Err(io::Error::other("this format is written whole"))
            }
        }
    }
}
