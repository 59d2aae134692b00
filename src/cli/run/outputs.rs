//! Prints and saves what a run gave.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::base::{Diagnostic, cannot};
use crate::cli::input::Input;
use crate::cli::npy;
use crate::cli::{files, watch};
use crate::interp::{Event, Outputs};
use crate::ir::{Attr, Module, OpKind, Tensor};

fn stores<'a>(module: &Module, outputs: &'a Outputs) -> impl Iterator<Item = &'a Event> {
    outputs.events.iter().filter(|event| module.kind(event.op) == OpKind::HostStore)
}

/// A line for each result. Written variables and stored items follow as comments.
pub(super) fn print(module: &Module, replicas: &[Outputs]) -> Result<(), Diagnostic> {
    files::write_output(Path::new("-"), |out| {
        let out = &mut std::io::BufWriter::new(out) as &mut dyn std::io::Write;
        for (replica, outputs) in replicas.iter().enumerate() {
            if replicas.len() > 1 {
                writeln!(out, "// replica {replica}")?;
            }
            outputs.results.iter().try_for_each(|result| writeln!(out, "{result:#}"))?;
            for variable in outputs.variables.iter().filter(|variable| variable.was_written) {
                writeln!(
                    out,
                    "// variable %{} = {:#}",
                    module.name(variable.argument),
                    variable.contents
                )?;
            }
            for store in stores(module, outputs) {
                writeln!(out, "// stream {} <- {:#}", store.channel, store.operands[0])?;
            }
        }
        out.flush()
    })
}

/// Replica 0 goes into `folder` itself, and each other into `replicaN` there.
pub(super) fn save(
    input: &Input,
    module: &Module,
    replicas: &[Outputs],
    folder: &Path,
) -> Result<(), Diagnostic> {
    let mut tensors: Vec<(PathBuf, &Tensor)> = Vec::new();
    for (replica, outputs) in replicas.iter().enumerate() {
        let folder =
            if replica == 0 { folder.to_owned() } else { folder.join(format!("replica{replica}")) };
        let path = |stem: String| folder.join(stem + ".npy");
        for (index, result) in outputs.results.iter().enumerate() {
            tensors.push((path(format!("result{index}")), result));
        }
        for variable in outputs.variables.iter().filter(|variable| variable.was_written) {
            let name = module.name(variable.argument);
            tensors.push((path(format!("variables/{name}")), &variable.contents));
        }
        let mut items = FxHashMap::<&Attr, usize>::default();
        for store in stores(module, outputs) {
            let (name, item) =
                (file_stem(&store.channel), items.entry(&store.channel).or_default());
            tensors.push((path(format!("streams/{name}.{item}")), &store.operands[0]));
            *item += 1;
        }
    }
    let data_files = input.data_files();
    for (path, _) in &tensors {
        data_files.protect(path)?;
        if input.is_replaced_by(path) {
            let message = format!("will not write `{}`: it is the input", path.display());
            return Err(Diagnostic::error(message));
        }
    }
    make_folder(folder)?;
    tensors.iter().take_while(|_| !watch::is_interrupted()).try_for_each(|(path, tensor)| {
        make_folder(files::folder_of(path))?;
        files::write_output(path, |out| npy::write(out, tensor))
    })
}

/// A stream's name is any text, so all but letters and digits is escaped as in a URL.
fn file_stem(stream: &Attr) -> String {
    let Attr::Str(bytes) = stream else { return String::new() };
    let escape = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() || b"_-".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("%{byte:02X}")
        }
    };
    bytes.iter().map(escape).collect()
}

fn make_folder(folder: &Path) -> Result<(), Diagnostic> {
    fs::create_dir_all(folder)
        .map_err(|error| cannot(&format!("make `{}`", folder.display()), &error))
}
