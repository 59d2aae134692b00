//! Writes modules and their weights, unless that would lose something of the user's.

use std::fs::{self, Metadata};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use super::document::{Document, Format};
use super::files::{self, OwnStream};
use super::in_place;
use super::input::Input;
use super::weights::{NewWeights, file_names, forget_checksums, set_checksums};
use crate::base::{Diagnostic, count};
use crate::check::SEPARATOR;
use crate::ir::{Module, Type};
use crate::text::has_function;
use crate::{draw, onnx};

/// Writes the documents with `// -----` between them, and their weights beside them if need be.
pub(super) fn write_documents(
    documents: &mut [Document],
    input: &Input,
    format: Format,
    path: &Path,
) -> Result<(), Diagnostic> {
    let output = Output { input, path, format, is_in_place: input.is_replaced_by(path) };
    output.refuse_loss(documents)?;
    if matches!(format, Format::Overview | Format::Timeline) {
        return output.write_picture(documents);
    }
    let mut modules: Vec<&mut Module> =
        documents.iter_mut().filter_map(|document| document.module.as_mut()).collect();
    let weights = match format {
        Format::Onnx => return output.write_model(&mut modules),
        Format::Dot | Format::Overview | Format::Timeline => None,
        Format::Gir | Format::Generic => output.keep_weights_reachable(&mut modules)?,
    };
    if output.is_in_place {
        let text = in_place::revise(input.source(), documents, format)?;
        return output.write(weights, |out| out.write_all(&text));
    }
    output.write(weights, |out| {
        for (index, Document { header, module, locations, .. }) in documents.iter().enumerate() {
            if index > 0 {
                writeln!(out, "{SEPARATOR}")?;
            }
            out.write_all(header.as_bytes())?;
            module.iter().try_for_each(|module| format.print(module, *locations, out))?;
        }
        Ok(())
    })
}

struct Output<'a> {
    input: &'a Input,
    path: &'a Path,
    format: Format,
    is_in_place: bool,
}

impl Output<'_> {
    fn refuse_loss(&self, documents: &[Document]) -> Result<(), Diagnostic> {
        let Self { input, path, format, is_in_place } = *self;
        if files::is_stream(path) {
            return Ok(());
        }
        input.data_files().protect(path)?;
        let missing = documents.iter().filter(|document| document.module.is_none()).count();
        let is_empty = || !input.is_onnx() && !has_function(input.source().text());
        let has_contents = || fs::metadata(path).is_ok_and(|file| file.len() > 0);
        let elsewhere = "name another file with `-o`";
        let (why, help) = match format {
            _ if !is_in_place && is_empty() && has_contents() => (
                format!("`{}` holds no program to replace it with", input.source().name()),
                "if the input is a pipe, see whether the command before it failed",
            ),
            _ if !is_in_place => return Ok(()),
            _ if missing > 0 => (
                format!("it is the input, and would lose {} with errors", count(missing, "part")),
                "to check the diagnostics alone, leave out `-o`",
            ),
            Format::Dot | Format::Overview | Format::Timeline => {
                ("it is the input, and a drawing cannot be read back".into(), elsewhere)
            }
            Format::Onnx if !input.is_onnx() => {
                ("it is the input, and a binary model would replace its text".into(), elsewhere)
            }
            Format::Gir | Format::Generic if input.is_onnx() => {
                ("it is the input, and text would replace the model".into(), elsewhere)
            }
            _ => return Ok(()),
        };
        Err(Diagnostic::error(format!("will not write `{}`: {why}", path.display()))
            .with_help(help))
    }

    /// Makes sure that the modules' constants resolve from the output. If that is in another
    /// folder, their bytes go into a file beside it. So do those of an ONNX model, which may well
    /// be replaced or deleted, and weights that a pass has changed.
    fn keep_weights_reachable(
        &self,
        modules: &mut [&mut Module],
    ) -> Result<Option<NewWeights>, Diagnostic> {
        let (input, folders) = (self.input, self.input.folders());
        let data_files = input.data_files();
        let has_new_weights =
            input.is_onnx() || modules.iter().any(|module| module.has_loaded_weights());
        let is_reachable = files::is_stream(self.path)
            || !has_new_weights
                && (self.is_in_place && input.is_standard_input()
                    || folders.is_beside_input(self.path))
                && !data_files.names().any(|name| folders.needs_link(name));
        for module in modules.iter_mut().filter(|_| input.is_onnx() || !data_files.is_empty()) {
            let names: Vec<String> = file_names(module).into_iter().map(Into::into).collect();
            forget_checksums(module, |name| {
                names.binary_search_by(|own| (**own).cmp(name)).is_ok()
            });
            if input.is_onnx() && is_reachable {
                let sums = names.into_iter().map(|name| Ok((name.clone(), input.checksum(&name)?)));
                set_checksums(module, &sums.collect::<Result<_, Diagnostic>>()?);
            }
        }
        match is_reachable {
            true => Ok(None),
            false if has_new_weights => self.gather_weights(modules, onnx::is_large),
            false => self.gather_weights(modules, |_| false),
        }
    }

    fn gather_weights(
        &self,
        modules: &mut [&mut Module],
        is_large: fn(&Type) -> bool,
    ) -> Result<Option<NewWeights>, Diagnostic> {
        let data_files = self.input.data_files();
        let is_needed = |path: &Path| !self.is_in_place && data_files.protect(path).is_err();
        let mut sources = self.sources();
        sources.extend(fs::metadata(self.path));
        NewWeights::gather(modules, self.path, is_large, &sources, is_needed)
    }

    fn write_picture(&self, documents: &[Document]) -> Result<(), Diagnostic> {
        let mut pictures = Vec::new();
        for Document { header, module, target, .. } in documents {
            let Some(module) = module else { continue };
            pictures.push(match self.format {
                Format::Timeline => draw::timeline(module, *target, header)?,
                _ => header.clone() + &draw::overview(module, *target)?,
            });
        }
        if self.format == Format::Timeline && pictures.len() > 1 {
            let message = format!("a timeline shows one module, not {}", pictures.len());
            return Err(Diagnostic::error(message));
        }
        self.write(None, |out| out.write_all(pictures.join(&format!("{SEPARATOR}\n")).as_bytes()))
    }

    /// Weights go into the model, unless that would pass the 2 GiB that its readers accept.
    fn write_model(&self, modules: &mut [&mut Module]) -> Result<(), Diagnostic> {
        match modules.len() {
            0 => return Ok(()),
            1 => forget_checksums(modules[0], |_| false),
            parts => {
                let message = format!("an ONNX file holds one module, not {parts}");
                return Err(Diagnostic::error(message));
            }
        }
        if OwnStream::named_by(self.path) == Some(OwnStream::Output) && io::stdout().is_terminal() {
            return Err(Diagnostic::error("will not write a binary model to a terminal")
                .with_help("name a file with `-o`"));
        }
        let model = onnx::export(modules[0])?;
        if model.fits_in_one_file() {
            return self.write(None, |out| model.write(out));
        }
        let too_large =
            Diagnostic::error("the model is too large: the limit is 2 GiB, weights aside");
        if files::is_stream(self.path) {
            return Err(too_large.with_help("with `-o FILE`, the weights go into their own file"));
        }
        let weights = self.gather_weights(modules, onnx::is_large)?;
        forget_checksums(modules[0], |_| false);
        let mut model = onnx::export(modules[0])?;
        model.leave_weights_outside();
        match model.fits_in_one_file() {
            true => self.write(weights, |out| model.write(out)),
            false => Err(too_large),
        }
    }

    /// Neither the program nor its weights replace anything until both are whole.
    fn write(
        &self,
        weights: Option<NewWeights>,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Diagnostic> {
        let mut superseded = Vec::new();
        files::write_derived(self.path, &self.sources(), |out| {
            write(out)?;
            superseded = weights.map_or(Ok(Vec::new()), NewWeights::save)?;
            Ok(())
        })?;
        superseded.iter().for_each(|path| _ = fs::remove_file(path));
        Ok(())
    }

    /// The files that the output is made from.
    fn sources(&self) -> Vec<Metadata> {
        let data_files = self.input.data_files();
        let paths = data_files.paths().chain([self.input.path()]);
        paths.flat_map(fs::metadata).filter(Metadata::is_file).collect()
    }
}
