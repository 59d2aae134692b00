//! Reading inputs, and replacing outputs so that a failure never leaves half a file.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::base::{Diagnostic, Source};

/// `-` names standard input or standard output.
pub(super) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether an output is a device, a pipe or a redirected stream, and so has no folder of its own.
pub(super) fn is_stream(output: &Path) -> bool {
    let names_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].map(|at| output.starts_with(at));
    is_standard_stream(output)
        || names_descriptor.contains(&true)
        || output.exists() && !output.is_file()
}

/// The folder that holds a file; `.` for a bare name.
pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The name that diagnostics give an input.
pub(super) fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a text file, or standard input for `-`.
pub(super) fn read_source(path: &Path) -> Result<Source, Diagnostic> {
    Source::from_bytes(&display_name(path), read_bytes(path)?)
}

/// Reads a file of up to 4 GiB, or standard input for `-`.
pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let name = display_name(path);
    match read_within_limit(path) {
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => Err(Source::too_large(&name)),
        Err(error) => Err(Diagnostic::error(format!("cannot read `{name}`: {}", reason(&error)))),
    }
}

fn read_within_limit(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    if is_standard_stream(path) {
        io::stdin().lock().take(Source::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        if size > Source::MAX_BYTES {
            return Ok(None);
        }
        // Running out of memory is an error here, and an abort in `vec!`.
        Vec::<u8>::new().try_reserve_exact(size as usize + 1)?;
        if let Some(whole) = read_in_halves(path, size as usize) {
            return Ok(Some(whole));
        }
        bytes.try_reserve_exact(size as usize + 1)?;
        file.take(Source::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    }
    Ok((bytes.len() as u64 <= Source::MAX_BYTES).then_some(bytes))
}

/// Reads a large file on two threads, since most of the time goes on page faults. Gives `None` for
/// a small one, or if anything is amiss, which a plain read will then report.
fn read_in_halves(path: &Path, size: usize) -> Option<Vec<u8>> {
    const WORTH_A_THREAD: usize = 1 << 22;
    let read_part = |start: usize, part: &mut [u8]| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start as u64))?;
        file.read_exact(part)
    };
    let mut bytes = (size >= WORTH_A_THREAD).then(|| vec![0; size])?;
    let (front, back) = bytes.split_at_mut(size / 2);
    std::thread::scope(|scope| {
        let other =
            std::thread::Builder::new().spawn_scoped(scope, || read_part(size / 2, back)).ok()?;
        read_part(0, front).and(other.join().ok()?).ok()
    })?;
    Some(bytes)
}

/// Sends what `write` produces to a file, or to standard output for `-`.
///
/// A regular file is replaced atomically, and only if `write` succeeds. A reader that closes its
/// pipe early has all that it wants, so that is no error.
pub(super) fn write_output(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    let (outcome, name) = if is_standard_stream(path) {
        let mut stdout = io::stdout().lock();
        (write(&mut stdout).and_then(|()| stdout.flush()), "standard output".to_owned())
    } else {
        (replace_file(path, write), format!("`{}`", path.display()))
    };
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::error(format!("cannot write {name}: {}", reason(&error))))
        }
        _ => Ok(()),
    }
}

fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // Renaming over it would replace it, not write to it.
    if is_stream(path) {
        return write(&mut OpenOptions::new().append(true).open(path)?);
    }
    let target = follow_links(path)?;
    let mut draft = draft_beside(&target)?;
    if let Ok(metadata) = fs::metadata(path) {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    write(draft.as_file_mut())?;
    draft.persist(target).map(drop).map_err(|failure| failure.error)
}

/// A temporary file that can be renamed to `path`, with the permissions of any other new file.
pub(super) fn draft_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
    tempfile::Builder::new().prefix(".graph-opt-").make_in(folder_of(path), create)
}

/// The file that a chain of symbolic links ends at, which need not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = folder_of(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// An I/O error in words, without the trailing `(os error 2)`.
pub(super) fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}
