//! What a program records of its weights files, so that a change to one is noticed:
//!
//! ```mlir
//! module attributes {weights.crc32 = [["model.weights", "9f3c01aa"]]} {
//! ```

use std::collections::BTreeMap;
use std::io::{self, Read};

use crate::ir::{Attr, Module};

pub(super) const ATTRIBUTE: &str = "weights.crc32";

/// The checksum of each file that has one, by its name.
pub(in crate::cli) type Checksums = BTreeMap<String, String>;

/// The CRC-32 of zlib and gzip, in hex.
pub(in crate::cli) fn checksum(mut bytes: impl Read) -> io::Result<String> {
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 16]);
    loop {
        match bytes.read(&mut buffer)? {
            0 => return Ok(format!("{:08x}", hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}

pub(in crate::cli) fn checksums(module: &Module) -> Checksums {
    let read = |entry: &Attr| match entry.as_list()? {
        [Attr::Str(name), Attr::Str(sum)] => {
            Some((str::from_utf8(name).ok()?.to_owned(), str::from_utf8(sum).ok()?.to_owned()))
        }
        _ => None,
    };
    let entries = module.module_attrs().get(ATTRIBUTE).and_then(Attr::as_list);
    entries.unwrap_or_default().iter().filter_map(read).collect()
}

/// One file's entry in the attribute.
pub(super) fn entry(name: &str, checksum: &str) -> Attr {
    Attr::List([Attr::string(name), Attr::string(checksum)].into_iter().collect())
}

pub(in crate::cli) fn set_checksums(module: &mut Module, all: &Checksums) {
    let mut attrs = module.module_attrs().filtered(|name| name != ATTRIBUTE);
    if !all.is_empty() {
        let entries = all.iter().map(|(name, checksum)| entry(name, checksum));
        attrs = attrs.with(ATTRIBUTE, Attr::List(entries.collect()));
    }
    module.rewrite(|rewriter| rewriter.set_module_attrs(attrs));
}

/// Drops the checksums of the files that `is_kept` rejects.
pub(in crate::cli) fn forget_checksums(module: &mut Module, is_kept: impl Fn(&str) -> bool) {
    let mut all = checksums(module);
    let count = all.len();
    all.retain(|name, _| is_kept(name));
    if all.len() < count {
        set_checksums(module, &all);
    }
}
