//! Reading inputs, and replacing outputs so that a failure never leaves half a file.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::watch;
use crate::base::{Diagnostic, Source, cannot};

/// `-` names standard input or standard output.
pub(super) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// One of the process's own outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OwnStream {
    Output,
    Error,
}

/// The folders in which a process finds its open files, by number.
const DESCRIPTOR_FOLDERS: [&str; 2] = ["/dev/fd", "/proc/self/fd"];

impl OwnStream {
    /// Such a stream is never opened again: that would write at another position than the shell
    /// does, and fails on a socket.
    pub fn named_by(path: &Path) -> Option<Self> {
        if is_standard_stream(path) {
            return Some(Self::Output);
        }
        links_from(path).find_map(|path| {
            let is = |device: &str, number: &str| {
                path == Path::new(device)
                    || DESCRIPTOR_FOLDERS
                        .iter()
                        .any(|folder| path == Path::new(folder).join(number))
            };
            let output = is("/dev/stdout", "1").then_some(Self::Output);
            output.or(is("/dev/stderr", "2").then_some(Self::Error))
        })
    }
}

/// Whether an output is a device, a pipe or a redirected stream, and so has no folder of its own.
pub(super) fn is_stream(output: &Path) -> bool {
    let is_descriptor = |path: PathBuf| DESCRIPTOR_FOLDERS.iter().any(|at| path.starts_with(at));
    OwnStream::named_by(output).is_some()
        || links_from(output).any(is_descriptor)
        || output.exists() && !output.is_file()
}

/// The folder that holds a file; `.` for a bare name.
pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// In lower case; empty if there is none.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The name that diagnostics give an input.
pub(super) fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a text file, or standard input for `-`.
pub(super) fn read_source(path: &Path) -> Result<Source, Diagnostic> {
    Ok(Source::from_bytes(&display_name(path), read_bytes(path)?))
}

/// Reads a file of up to 4 GiB, or standard input for `-`.
pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let name = display_name(path);
    match read_within_limit(path) {
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => Err(Source::too_large(&name)),
        Err(error) => Err(cannot(&format!("read `{name}`"), &error)),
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
        bytes.try_reserve_exact(size as usize + 1)?;
        file.take(Source::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    }
    Ok((bytes.len() as u64 <= Source::MAX_BYTES).then_some(bytes))
}

/// Sends what `write` produces to a file, or to standard output for `-`.
///
/// A regular file is replaced atomically, and only if `write` succeeds. A reader that closes its
/// pipe early has all that it wants, so that is no error.
pub(super) fn write_output(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    write_derived(path, &[], write)
}

/// As [`write_output`], but a new file gets no wider access than the files that it is made from.
pub(super) fn write_derived(
    path: &Path,
    sources: &[Metadata],
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    let outcome = match OwnStream::named_by(path) {
        Some(OwnStream::Output) => {
            let mut stdout = io::stdout().lock();
            write(&mut stdout).and_then(|()| stdout.flush())
        }
        Some(OwnStream::Error) => write(&mut io::stderr().lock()),
        None => replace_file(path, sources, write),
    };
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) if is_standard_stream(path) => Err(cannot("write standard output", &error)),
        Err(error) => Err(cannot(&format!("write `{}`", path.display()), &error)),
        Ok(()) => Ok(()),
    }
}

fn replace_file(
    path: &Path,
    sources: &[Metadata],
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // Renaming over it would replace it, not write to it.
    if is_stream(path) {
        return write(&mut OpenOptions::new().append(true).open(path)?);
    }
    let target = target_of(path);
    if target.is_symlink() {
        return Err(io::Error::other("too many levels of symbolic links"));
    }
    let old = fs::metadata(path).ok();
    if let Some(old) = &old {
        // A rename asks only for the folder's permission, and root has every permission.
        if old.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        OpenOptions::new().write(true).open(path)?;
    }
    let draft = Draft::new_in(folder_of(&target), sources)?;
    if let Some(old) = old {
        #[cfg(unix)]
        for (owner, group) in [(None, Some(old.gid())), (Some(old.uid()), None)] {
            let _ = std::os::unix::fs::fchown(draft.file(), owner, group);
        }
        draft.file().set_permissions(old.permissions())?;
    }
    write(&mut draft.file())?;
    draft.replace(&target)
}

/// A file that takes its name only once it is whole. It is removed if it is dropped, and
/// Ctrl-C waits for one or the other.
pub(super) struct Draft {
    file: NamedTempFile,
    _catching: watch::Catching,
}

impl Draft {
    /// Other users get only the access that they have to all of `sources`.
    pub fn new_in(folder: &Path, sources: &[Metadata]) -> io::Result<Self> {
        let catching = watch::catch_interrupts();
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        #[cfg(unix)]
        options.mode(sources.iter().fold(0o666, |mode, source| {
            let is_our_group = source.gid() == rustix::process::getegid().as_raw();
            let group = if is_our_group { source.mode() } else { source.mode() << 3 };
            mode & (0o600 | group & 0o060 | source.mode() & 0o006)
        }));
        let mut builder = tempfile::Builder::new();
        let file = builder.prefix(".graph-opt-").make_in(folder, |path| options.open(path))?;
        Ok(Self { file, _catching: catching })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Takes the place of whatever is at `path`, in one step.
    pub fn replace(self, path: &Path) -> io::Result<()> {
        Ok(self.file.into_temp_path().persist(path)?)
    }

    /// Fails if `path` exists.
    pub fn save_as_new(self, path: &Path) -> io::Result<()> {
        Ok(self.file.into_temp_path().persist_noclobber(path)?)
    }
}

/// A path, and then each that its symbolic links lead to. A cycle is cut short.
fn links_from(path: &Path) -> impl Iterator<Item = PathBuf> {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS + 1)
}

/// The file that a chain of symbolic links ends at, which need not exist yet.
pub(super) fn target_of(path: &Path) -> PathBuf {
    links_from(path).last().unwrap_or_default()
}

/// The canonical path of a file, which need not exist yet if its folder does.
pub(super) fn real_path(path: &Path) -> Option<PathBuf> {
    let target = target_of(path);
    Some(folder_of(&target).canonicalize().ok()?.join(target.file_name()?))
}

/// Whether two paths lead to one file, through links of either kind.
pub(super) fn is_same_file(a: &Path, b: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    #[cfg(not(unix))]
    let identity = |path| fs::canonicalize(path).ok();
    identity(a).is_some_and(|own| identity(b) == Some(own))
}
