//! Reads an ONNX model without its large initializers, which become external data in the same file.
//!
//! To fault a whole model into memory takes longer than to run it. This way each weight is read when
//! it is needed, into memory that is used again.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use prost::encoding::{
    WireType, bytes, decode_key, decode_varint, encode_key, encode_varint, int32, string,
};

/// The fields that lead to the bytes: `ModelProto.graph`, `initializer` and `raw_data`.
const PATH: [u32; 3] = [7, 5, 9];
const EXTERNAL_DATA: u32 = 13;
const DATA_LOCATION: u32 = 14;

/// Smaller fields are read whole.
const LEAST_BYTES: u64 = 1 << 14;

/// `name` is what external data calls the file. Gives `None` if the model is at all odd, and should
/// be read whole.
pub(super) fn skim(path: &Path, name: &str) -> Option<Vec<u8>> {
    let file = File::open(path).ok()?;
    let size = file.metadata().ok()?.len();
    Skimmer { file: BufReader::new(file), position: 0, name }.message(size, &PATH)
}

struct Skimmer<'a> {
    file: BufReader<File>,
    position: u64,
    name: &'a str,
}

impl Skimmer<'_> {
    /// Copies the fields up to `end`, but for what `path` leads to.
    fn message(&mut self, end: u64, path: &[u32]) -> Option<Vec<u8>> {
        let (mut out, mut skipped, is_tensor) = (Vec::new(), None, path.len() == 1);
        while self.position < end {
            let (tag, wire_type) = decode_key(&mut &self.varint()?[..]).ok()?;
            let length = match wire_type {
                WireType::Varint => {
                    let value = self.varint()?;
                    if is_tensor && tag == DATA_LOCATION && value != [0] {
                        return None;
                    }
                    encode_key(tag, wire_type, &mut out);
                    out.extend(value);
                    continue;
                }
                WireType::SixtyFourBit => 8,
                WireType::ThirtyTwoBit => 4,
                WireType::LengthDelimited => decode_varint(&mut &self.varint()?[..]).ok()?,
                WireType::StartGroup | WireType::EndGroup => return None,
            };
            let field_end = self.position.checked_add(length).filter(|&it| it <= end)?;
            if tag == path[0] && skipped.is_some() {
                return None;
            } else if tag != path[0] || length < LEAST_BYTES {
                encode_key(tag, wire_type, &mut out);
                if wire_type == WireType::LengthDelimited {
                    encode_varint(length, &mut out);
                }
                out.try_reserve(length as usize).ok()?;
                self.file.by_ref().take(length).read_to_end(&mut out).ok()?;
            } else if is_tensor {
                skipped = Some((self.position, length));
                self.file.seek_relative(length as i64).ok()?;
            } else {
                let inner = self.message(field_end, &path[1..])?;
                out.try_reserve(inner.len()).ok()?;
                bytes::encode(tag, &inner, &mut out);
            }
            self.position = field_end;
        }
        if let Some((offset, length)) = skipped {
            self.refer_to(offset, length, &mut out);
        }
        (self.position == end).then_some(out)
    }

    /// The bytes of one, as they are written.
    fn varint(&mut self) -> Option<Vec<u8>> {
        const LONGEST: usize = 10;
        let mut all = Vec::new();
        for byte in self.file.by_ref().bytes().take(LONGEST) {
            all.push(byte.ok()?);
            self.position += 1;
            if all.last()? & 0x80 == 0 {
                return Some(all);
            }
        }
        None
    }

    fn refer_to(&self, offset: u64, length: u64, tensor: &mut Vec<u8>) {
        let (name, offset, length) = (self.name.to_owned(), offset.to_string(), length.to_string());
        for (key, value) in [("location", name), ("offset", offset), ("length", length)] {
            let mut entry = Vec::new();
            string::encode(1, &key.to_owned(), &mut entry);
            string::encode(2, &value, &mut entry);
            bytes::encode(EXTERNAL_DATA, &entry, tensor);
        }
        int32::encode(DATA_LOCATION, &1, tensor);
    }
}
