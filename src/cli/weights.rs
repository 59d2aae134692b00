//! How the bytes of `file` constants follow a program that is written to another folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::files::{self, is_stream};
use super::input::Input;
use crate::base::Diagnostic;
use crate::ir::{Attr, ConstantValue, Module, OpId, Tensor, Type};
use crate::onnx;

pub(super) fn file_constants(module: &Module) -> impl Iterator<Item = (OpId, &str, u64)> {
    module.op_ids().filter(|&op| !module.is_erased(op)).filter_map(|op| {
        match module.constant(op)? {
            ConstantValue::File { path, offset } => Some((op, path, offset)),
            ConstantValue::Dense(_) => None,
        }
    })
}

/// The files that the modules' constants name, each once.
pub(super) fn file_names<'a>(modules: impl IntoIterator<Item = &'a Module>) -> BTreeSet<&'a str> {
    modules.into_iter().flat_map(file_constants).map(|(_, name, _)| name).collect()
}

fn large_constants(
    module: &Module,
    is_large: fn(&Type) -> bool,
) -> impl Iterator<Item = (OpId, &Tensor)> {
    module.op_ids().filter(|&op| !module.is_erased(op)).filter_map(move |op| {
        match module.constant(op)? {
            ConstantValue::Dense(dense) if is_large(dense.stored().ty()) => {
                Some((op, dense.stored()))
            }
            _ => None,
        }
    })
}

/// Refuses an output that holds the modules' weights. An ONNX model may replace itself, since all
/// of it has been read.
pub(super) fn protect(
    modules: &[&mut Module],
    input: &Input,
    output: &Path,
) -> Result<(), Diagnostic> {
    let Some(output) = (!is_stream(output)).then(|| files::real_path(output)).flatten() else {
        return Ok(());
    };
    let mut names = file_names(modules.iter().map(|module| &**module));
    names.retain(|&name| input.model_name() != Some(name));
    match names.iter().find(|name| input.folders().leads_to(name, &output)) {
        Some(name) => Err(Diagnostic::error(format!(
            "will not write over `{name}`, which holds this program's weights"
        ))),
        None => Ok(()),
    }
}

/// Sees to it that the modules' constants resolve from `output`. If that is in another folder,
/// their bytes go into a file beside it. So do those of an ONNX model, which may well be replaced
/// or deleted. Gives that file, if it is new.
pub(super) fn keep_reachable(
    modules: &mut [&mut Module],
    input: &Input,
    output: &Path,
) -> Result<Option<PathBuf>, Diagnostic> {
    if is_stream(output) {
        return Ok(None);
    }
    protect(modules, input, output)?;
    if input.is_onnx() {
        return copy_beside(modules, output, onnx::is_large);
    }
    let (folders, names) = (input.folders(), file_names(modules.iter().map(|module| &**module)));
    if names.is_empty()
        || folders.is_beside_input(output) && !names.iter().any(|name| folders.needs_link(name))
    {
        return Ok(None);
    }
    copy_beside(modules, output, |_| false)
}

/// Gathers the bytes of every `file` constant into one file beside `output`, and points them at it.
/// The other constants join them if `is_large`, unless they are uniform. If `output` is a symbolic
/// link, the file goes beside its target.
pub(super) fn copy_beside(
    modules: &mut [&mut Module],
    output: &Path,
    is_large: fn(&Type) -> bool,
) -> Result<Option<PathBuf>, Diagnostic> {
    let has_none = |module: &&mut Module| {
        file_constants(module).next().is_none()
            && large_constants(module, is_large).next().is_none()
    };
    if modules.iter().all(has_none) {
        return Ok(None);
    }
    let failed =
        |error| files::cannot(&format!("write weights beside `{}`", output.display()), &error);
    let target = files::target_of(output);
    let draft = Draft::new_in(files::folder_of(&target)).map_err(failed)?;
    let (mut out, mut size) = (BufWriter::new(draft.file()), 0);
    let mut copied = FxHashMap::default();
    let mut new_offsets = Vec::new();
    for module in modules.iter() {
        let mut offsets = Vec::new();
        for (op, name, offset) in file_constants(module) {
            let length = module.ty(module.result(op)).byte_count() as u64;
            let start = *copied.entry((name, offset, length)).or_insert(size);
            if start == size {
                copy_constant(module, op, length, |bytes| out.write_all(bytes).map_err(failed))?;
                size += length;
            }
            offsets.push((op, start));
        }
        for (op, tensor) in large_constants(module, is_large) {
            out.write_all(tensor.bytes()).map_err(failed)?;
            offsets.push((op, size));
            size += tensor.bytes().len() as u64;
        }
        new_offsets.push(offsets);
    }
    out.into_inner().map_err(|error| failed(error.into_error()))?;
    let (name, is_new) = choose_name(draft.file(), &target).map_err(failed)?;
    let path = files::folder_of(&target).join(&name);
    if is_new {
        draft.save_as_new(&path).map_err(failed)?;
    }
    for (module, offsets) in modules.iter_mut().zip(new_offsets) {
        module.rewrite(|rewriter| {
            for (op, offset) in offsets {
                let attrs = rewriter
                    .attrs(op)
                    .filtered(|name| name != "value")
                    .with("file", Attr::string(&name));
                rewriter.set_attrs(op, attrs.with("offset", Attr::Int(offset as i64)));
            }
        });
    }
    Ok(is_new.then_some(path))
}

fn copy_constant(
    module: &Module,
    op: OpId,
    length: u64,
    mut write: impl FnMut(&[u8]) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    const CHUNK: u64 = 1 << 20;
    let mut buffer = vec![0; length.min(CHUNK) as usize];
    (0..length).step_by(CHUNK as usize).try_for_each(|done| {
        let chunk = &mut buffer[..(length - done).min(CHUNK) as usize];
        module.read_file_constant(op, done, chunk).and_then(|()| write(chunk))
    })
}

/// `model.weights`, or else `model.2.weights` and so on: the first that is free or already holds
/// these bytes. Another `.gir` may depend on any existing one, so none is ever replaced.
fn choose_name(draft: &File, output: &Path) -> io::Result<(String, bool)> {
    let stem = output.file_stem().unwrap_or_default().to_string_lossy();
    let mut name = format!("{stem}.weights");
    for next in 2.. {
        let path = files::folder_of(output).join(&name);
        // Some file systems ignore case.
        let is_output = output.file_name().is_some_and(|own| own.eq_ignore_ascii_case(&name));
        match fs::symlink_metadata(&path) {
            _ if is_output => {}
            Err(_) => return Ok((name, true)),
            Ok(metadata) if metadata.is_file() && have_same_bytes(draft, &path)? => break,
            Ok(_) => {}
        }
        name = format!("{stem}.{next}.weights");
    }
    Ok((name, false))
}

fn have_same_bytes(mut a: &File, b: &Path) -> io::Result<bool> {
    if a.metadata()?.len() != fs::metadata(b)?.len() {
        return Ok(false);
    }
    a.rewind()?;
    let (mut a, mut b, mut theirs) =
        (BufReader::with_capacity(1 << 16, a), File::open(b)?, Vec::new());
    loop {
        let ours = a.fill_buf()?;
        theirs.resize(ours.len(), 0);
        b.read_exact(&mut theirs)?;
        if ours.is_empty() || ours != theirs {
            return Ok(ours.is_empty());
        }
        a.consume(theirs.len());
    }
}
