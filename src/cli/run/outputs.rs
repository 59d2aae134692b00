//! Prints and saves what a run gave.

use std::fs;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::npy;
use crate::base::Diagnostic;
use crate::cli::files;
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
pub(super) fn save(module: &Module, replicas: &[Outputs], folder: &Path) -> Result<(), Diagnostic> {
    make_folder(folder)?;
    for (replica, outputs) in replicas.iter().enumerate() {
        let folder =
            if replica == 0 { folder.to_owned() } else { folder.join(format!("replica{replica}")) };
        for (index, result) in outputs.results.iter().enumerate() {
            save_tensor(&folder, &format!("result{index}"), result)?;
        }
        for variable in outputs.variables.iter().filter(|variable| variable.was_written) {
            save_tensor(
                &folder.join("variables"),
                module.name(variable.argument),
                &variable.contents,
            )?;
        }
        let mut items = FxHashMap::<&Attr, usize>::default();
        for store in stores(module, outputs) {
            let item = items.entry(&store.channel).or_default();
            save_tensor(
                &folder.join("streams"),
                &format!("{}.{item}", file_stem(&store.channel)),
                &store.operands[0],
            )?;
            *item += 1;
        }
    }
    Ok(())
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
        .map_err(|error| files::cannot(&format!("make `{}`", folder.display()), &error))
}

fn save_tensor(folder: &Path, stem: &str, tensor: &Tensor) -> Result<(), Diagnostic> {
    make_folder(folder)?;
    files::write_output(&folder.join(format!("{stem}.npy")), |out| npy::write(out, tensor))
}
