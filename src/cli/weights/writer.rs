//! Gathers the weights of a program into a file beside it.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::checksums::{checksum, set_checksums};
use super::file_constants;
use super::reader::read_at;
use super::superseded::{superseded_with, weights_name};
use crate::base::{Diagnostic, cannot};
use crate::cli::files::{self, Draft};
use crate::ir::{Attr, ConstantValue, Module, OpId, Type, WeightFiles};

/// A weights file that is written, but takes its name only once its program is written too.
pub(in crate::cli) struct NewWeights {
    draft: Draft,
    path: PathBuf,
    claim: Claim,
    /// The other weights files of the program that is being replaced.
    superseded: Vec<PathBuf>,
}

/// Why the new weights may have their name.
#[derive(Clone, Copy)]
enum Claim {
    Free,
    Superseded,
    SameBytes,
}

impl NewWeights {
    /// Copies the bytes of every `file` constant, and of each other that `is_large`, and points the
    /// constants at the copy. If `output` is a symbolic link, that goes beside its target. It gets
    /// no wider access than `sources` have, and replaces no file that `is_needed`.
    pub fn gather(
        modules: &mut [&mut Module],
        output: &Path,
        is_large: fn(&Type) -> bool,
        sources: &[Metadata],
        is_needed: impl Fn(&Path) -> bool,
    ) -> Result<Option<Self>, Diagnostic> {
        if modules.iter().all(|module| stored_constants(module, is_large).next().is_none()) {
            return Ok(None);
        }
        let failed =
            |error| cannot(&format!("write weights beside `{}`", output.display()), &error);
        let program = files::target_of(output);
        let folder = files::folder_of(&program);
        let draft = Draft::new_in(folder, sources).map_err(failed)?;
        let offsets = copy_constants(modules, is_large, draft.file(), failed)?;
        let sum = File::open(draft.path()).and_then(checksum).map_err(failed)?;

        let mut superseded = superseded_with(&program);
        superseded.retain(|name| !is_needed(&folder.join(name)));
        let (name, claim) = choose_name(&draft, &program, &superseded).map_err(failed)?;
        superseded.remove(&name);
        for (module, offsets) in modules.iter_mut().zip(offsets) {
            let entry = (!offsets.is_empty()).then(|| (name.clone(), sum.clone()));
            set_checksums(module, &entry.into_iter().collect());
            point_at(module, &name, offsets);
            module.set_weight_files(Arc::new(DraftReader(draft.path().to_owned())));
        }
        let superseded = superseded.iter().map(|name| folder.join(name)).collect();
        Ok(Some(Self { draft, path: folder.join(name), claim, superseded }))
    }

    /// Gives the files to remove once the program has its name.
    pub fn save(self) -> io::Result<Vec<PathBuf>> {
        match self.claim {
            Claim::Free => self.draft.save_as_new(&self.path)?,
            Claim::Superseded => self.draft.replace(&self.path)?,
            Claim::SameBytes => {}
        }
        Ok(self.superseded)
    }
}

/// A uniform constant stores one element, so it is never large.
fn stored_constants(module: &Module, is_large: fn(&Type) -> bool) -> impl Iterator<Item = OpId> {
    let is_large = move |&op: &OpId| match module.constant(op) {
        Some(ConstantValue::Dense(dense)) => !module.is_erased(op) && is_large(dense.stored().ty()),
        _ => false,
    };
    file_constants(module).map(|(op, ..)| op).chain(module.op_ids().filter(is_large))
}

/// Gives the new offsets of each module's constants. Those that shared bytes still do.
fn copy_constants(
    modules: &[&mut Module],
    is_large: fn(&Type) -> bool,
    file: &File,
    failed: impl Fn(io::Error) -> Diagnostic,
) -> Result<Vec<Vec<(OpId, u64)>>, Diagnostic> {
    const CHUNK: u64 = 1 << 20;
    let (mut out, mut size) = (BufWriter::new(file), 0);
    let (mut copied, mut buffer) = (FxHashMap::default(), vec![0; CHUNK as usize]);
    let mut offsets = vec![Vec::new(); modules.len()];
    for (module, offsets) in modules.iter().zip(&mut offsets) {
        for op in stored_constants(module, is_large) {
            let (mut start, length) = (size, module.ty(module.result(op)).byte_count() as u64);
            match module.constant(op).expect("it is a constant") {
                ConstantValue::Dense(dense) => {
                    out.write_all(dense.stored().bytes()).map_err(&failed)?;
                }
                ConstantValue::File { path, offset } => {
                    start = *copied.entry((path, offset, length)).or_insert(size);
                    for done in (0..length).step_by(CHUNK as usize).filter(|_| start == size) {
                        let chunk = &mut buffer[..(length - done).min(CHUNK) as usize];
                        module.read_file_constant(op, done, chunk)?;
                        out.write_all(chunk).map_err(&failed)?;
                    }
                }
            }
            offsets.push((op, start));
            size = size.max(start + length);
        }
    }
    out.flush().map_err(failed)?;
    Ok(offsets)
}

fn point_at(module: &mut Module, name: &str, offsets: Vec<(OpId, u64)>) {
    module.rewrite(|rewriter| {
        for (op, offset) in offsets {
            let others = rewriter.attrs(op).filtered(|name| name != "value");
            let attrs = others.with("file", Attr::string(name));
            rewriter.set_attrs(op, attrs.with("offset", Attr::Int(offset as i64)));
        }
    });
}

fn choose_name(
    draft: &Draft,
    program: &Path,
    superseded: &BTreeSet<String>,
) -> io::Result<(String, Claim)> {
    let mut number = 0;
    loop {
        number += 1;
        let name = weights_name(program, number);
        let path = files::folder_of(program).join(&name);
        let claim = match fs::symlink_metadata(&path) {
            // Some file systems ignore case.
            _ if program.file_name().is_some_and(|own| own.eq_ignore_ascii_case(&name)) => continue,
            Err(_) => Claim::Free,
            Ok(_) if superseded.contains(&name) => Claim::Superseded,
            Ok(file) if file.is_file() && have_same_bytes(draft.path(), &path)? => Claim::SameBytes,
            Ok(_) => continue,
        };
        return Ok((name, claim));
    }
}

fn have_same_bytes(a: &Path, b: &Path) -> io::Result<bool> {
    if fs::metadata(a)?.len() != fs::metadata(b)?.len() {
        return Ok(false);
    }
    let (mut a, mut b) = (BufReader::with_capacity(1 << 16, File::open(a)?), File::open(b)?);
    let mut theirs = Vec::new();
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

/// Reads the new weights before they have their name.
#[derive(Debug)]
struct DraftReader(PathBuf);

impl WeightFiles for DraftReader {
    fn read(&self, name: &str, offset: u64, bytes: &mut [u8]) -> Result<(), String> {
        read_at(&self.0, name, offset, bytes)
    }
}
