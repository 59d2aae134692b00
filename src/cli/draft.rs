//! A file that takes its name only once it is whole.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

/// It has the permissions of any other new file, and is removed if it is dropped.
pub(super) enum Draft {
    /// In no folder's listing, so not even a killed process leaves it behind.
    #[cfg(target_os = "linux")]
    Unnamed { file: File, folder: PathBuf },
    /// For systems and file systems that have no unnamed files.
    Hidden(NamedTempFile),
}

impl Draft {
    pub fn new_in(folder: &Path) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Some(file) = unnamed::create_in(folder) {
            return Ok(Self::Unnamed { file, folder: folder.to_owned() });
        }
        let create =
            |path: &Path| OpenOptions::new().read(true).write(true).create_new(true).open(path);
        hidden_in(folder, create).map(Self::Hidden)
    }

    /// Open for reading and writing.
    pub fn file(&self) -> &File {
        match self {
            #[cfg(target_os = "linux")]
            Self::Unnamed { file, .. } => file,
            Self::Hidden(hidden) => hidden.as_file(),
        }
    }

    /// Takes the place of whatever is at `path`, in one step.
    pub fn replace(self, path: &Path) -> io::Result<()> {
        let hidden = match self {
            // Only a rename can replace a file, and that needs a name to start from.
            #[cfg(target_os = "linux")]
            Self::Unnamed { file, folder } => {
                hidden_in(&folder, |name| unnamed::link(&file, name))?.into_temp_path()
            }
            Self::Hidden(hidden) => hidden.into_temp_path(),
        };
        Ok(hidden.persist(path)?)
    }

    /// Fails if `path` exists.
    pub fn save_as_new(self, path: &Path) -> io::Result<()> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Unnamed { file, .. } => unnamed::link(&file, path),
            Self::Hidden(hidden) => Ok(hidden.into_temp_path().persist_noclobber(path)?),
        }
    }
}

fn hidden_in<F>(
    folder: &Path,
    create: impl FnMut(&Path) -> io::Result<F>,
) -> io::Result<NamedTempFile<F>> {
    Builder::new().prefix(".graph-opt-").make_in(folder, create)
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    use super::{File, Path, PathBuf, io};

    pub fn create_in(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        path_in_proc(&file).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, path_in_proc(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    /// Without privileges, this is the only way to give the file a name.
    fn path_in_proc(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    #[test]
    fn a_draft_replaces_a_file_only_when_told_to() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let entries = || fs::read_dir(folder.path()).unwrap().count();
        let draft = |text: &str| {
            let draft = Draft::new_in(folder.path()).unwrap();
            draft.file().write_all(text.as_bytes()).unwrap();
            draft
        };
        let first = draft("first");
        assert_eq!(entries(), usize::from(matches!(first, Draft::Hidden(_))));
        first.save_as_new(&path).unwrap();
        draft("second").save_as_new(&path).unwrap_err();
        assert_eq!(fs::read_to_string(&path).unwrap(), "first");
        draft("third").replace(&path).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "third");
        assert_eq!(entries(), 1);
    }
}
