//! Reads weights, and refuses bytes that are not the ones meant.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use rustc_hash::FxHashMap;

use super::DataFolders;
use super::checksums::{ATTRIBUTE, Checksums, checksum};
use crate::base::reason;
use crate::ir::WeightFiles;

/// Each file is found and checked once, when its bytes are first needed.
#[derive(Debug)]
pub(in crate::cli) struct WeightReader {
    folders: Arc<DataFolders>,
    checksums: Checksums,
    files: Mutex<FxHashMap<String, Result<CheckedFile, String>>>,
}

#[derive(Clone, Debug)]
struct CheckedFile {
    path: PathBuf,
    /// The name of its format and the length of its header, if it is not bare elements.
    header: Option<(&'static str, u64)>,
}

impl WeightReader {
    pub fn new(folders: Arc<DataFolders>, checksums: Checksums) -> Arc<Self> {
        Arc::new(Self { folders, checksums, files: Mutex::default() })
    }

    /// The files that it has been asked for.
    pub fn names(&self) -> Vec<String> {
        self.files().keys().cloned().collect()
    }

    fn files(&self) -> MutexGuard<'_, FxHashMap<String, Result<CheckedFile, String>>> {
        self.files.lock().expect("nothing panics with the lock held")
    }

    fn check(&self, name: &str) -> Result<CheckedFile, String> {
        let path = self.folders.resolve(name)?;
        let file = File::open(&path).map_err(cannot_read(name))?;
        let Some(recorded) = self.checksums.get(name) else {
            let mut start = Vec::new();
            file.take(32).read_to_end(&mut start).map_err(cannot_read(name))?;
            return Ok(CheckedFile { path, header: header(&start) });
        };
        if checksum(file).map_err(cannot_read(name))? != *recorded {
            return Err(format!(
                "the weights in `{name}` have changed since this program was written; import the \
                 model again, or accept them by deleting the file's entry in `{ATTRIBUTE}`"
            ));
        }
        Ok(CheckedFile { path, header: None })
    }
}

impl WeightFiles for WeightReader {
    fn read(&self, name: &str, offset: u64, bytes: &mut [u8]) -> Result<(), String> {
        let file =
            self.files().entry(name.to_owned()).or_insert_with(|| self.check(name)).clone()?;
        match file.header {
            Some((format, length)) if offset < length => Err(format!(
                "`{name}` is {format}, whose first {length} bytes are a header and not elements; \
                 give the offset of the elements, or save them bare, as NumPy's `tofile` does"
            )),
            _ => read_at(&file.path, name, offset, bytes),
        }
    }
}

/// Recognises the formats that tensors are often saved in, by the first bytes of a file. Where a
/// header's length varies and is not stated, this gives the least.
fn header(start: &[u8]) -> Option<(&'static str, u64)> {
    let number = |bytes| u64::from(u32::from_le_bytes(bytes));
    let npy = "a .npy file";
    Some(match *start {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, 0, a, b, ..] => (npy, 10 + number([a, b, 0, 0])),
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, 0, a, b, c, d, ..] => {
            (npy, 12 + number([a, b, c, d]))
        }
        [a, b, c, d, 0, 0, 0, 0, b'{', b'"', ..] => {
            ("a safetensors file", 8 + number([a, b, c, d]))
        }
        [b'P', b'K', 3, 4, _, 0, ..] => ("a zip archive such as .npz or .pt", 30),
        _ if start.starts_with(b"\x89HDF\r\n") => ("an HDF5 file", 48),
        _ if start.starts_with(b"version https://git-lfs") => ("a Git LFS pointer", 1024),
        _ => return None,
    })
}

pub(super) fn read_at(
    path: &Path,
    name: &str,
    offset: u64,
    bytes: &mut [u8],
) -> Result<(), String> {
    let mut file = File::open(path).map_err(cannot_read(name))?;
    let size = file.metadata().map_err(cannot_read(name))?.len();
    let end = offset.saturating_add(bytes.len() as u64);
    if end > size {
        return Err(format!("`{name}` has {size} bytes, but this constant needs at least {end}"));
    }
    let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(bytes));
    read.map_err(cannot_read(name))
}

fn cannot_read(name: &str) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot read `{name}`: {}", reason(&error))
}
