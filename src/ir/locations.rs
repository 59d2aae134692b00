//! Where ops came from: MLIR's `loc(...)`, or the nodes of an ONNX model.
//!
//! An op has no field for this. It has an offset in the source, which every copy of it and every op
//! made from it inherits, and locations are keyed by that. An op that gets a location later gets an
//! offset past the end of the source. So a module with no locations pays nothing.

use std::fmt::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Attr, FuncId, LocationId, Module, OpId, ValueId};
use crate::base::{Id, Interner, Table};
use crate::dialect::write_string;

/// Locations share their parts, so written out in full one may be exponentially long. One that is
/// longer than this is named instead.
const MOST_BYTES_IN_FULL: usize = 400;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Location {
    Unknown,
    /// A file, and the text of a position or a range in it, such as `3:7 to :12`.
    File(Arc<[u8]>, Box<str>),
    Name(Arc<[u8]>, Option<LocationId>),
    /// A callee, and its caller.
    CallSite([LocationId; 2]),
    Fused(Option<Attr>, Box<[LocationId]>),
}

impl Location {
    pub fn named(name: &str) -> Self {
        Self::Name(name.as_bytes().into(), None)
    }

    pub fn parts(&self) -> &[LocationId] {
        match self {
            Self::Unknown | Self::File(..) => &[],
            Self::Name(_, inner) => inner.as_slice(),
            Self::CallSite(parts) => parts,
            Self::Fused(_, parts) => parts,
        }
    }

    /// Writes what goes inside `loc(...)`, with `part` for each location that it holds.
    pub fn write(
        &self,
        out: &mut String,
        attr: fn(&mut String, &Attr),
        part: &mut dyn FnMut(&mut String, LocationId),
    ) -> fmt::Result {
        let (separator, closing) = match self {
            Self::Unknown => return out.write_str("unknown"),
            Self::File(name, position) => {
                return write_string(out, name).and(write!(out, ":{position}"));
            }
            Self::Name(name, None) => return write_string(out, name),
            Self::Name(name, Some(_)) => {
                write_string(out, name).and(out.write_str("("))?;
                ("", ")")
            }
            Self::CallSite(_) => {
                out.push_str("callsite(");
                (" at ", ")")
            }
            Self::Fused(metadata, _) => {
                out.push_str("fused");
                if let Some(metadata) = metadata {
                    out.push('<');
                    attr(out, metadata);
                    out.push('>');
                }
                out.push('[');
                (", ", "]")
            }
        };
        for (index, &id) in self.parts().iter().enumerate() {
            out.push_str(if index > 0 { separator } else { "" });
            part(out, id);
        }
        out.write_str(closing)
    }
}

fn plain_attr(out: &mut String, attr: &Attr) {
    let _ = write!(out, "{attr}");
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Locations {
    all: Interner<LocationId, Location>,
    /// The length of each when it is written out in full.
    lengths: Table<LocationId, usize>,
    /// By the offset of an op, an argument or a function.
    written: FxHashMap<u32, LocationId>,
    /// For each offset past the end of the source, the true one and the location.
    made: Vec<(Option<u32>, LocationId)>,
    pub of_module: Option<LocationId>,
}

impl Locations {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.made.is_empty() && self.of_module.is_none()
    }

    pub fn get(&self, id: LocationId) -> &Location {
        &self.all[id]
    }

    pub fn intern(&mut self, location: Location) -> LocationId {
        let id = self.all.intern(location);
        if self.lengths[id] == 0 {
            let (mut own, mut parts) = (String::new(), 0_usize);
            let add = &mut |_: &mut _, part| parts = parts.saturating_add(self.lengths[part]);
            let _ = self.all[id].write(&mut own, plain_attr, add);
            self.lengths[id] = parts.saturating_add(own.len());
        }
        id
    }

    /// Whether it is too long to write out in full. The parts of one that is not nest only so deep.
    pub fn is_long(&self, id: LocationId) -> bool {
        self.lengths[id] > MOST_BYTES_IN_FULL
    }

    pub fn set_written(&mut self, offset: u32, id: LocationId) {
        self.written.insert(offset, id);
    }

    /// Writes a location for a message, without its long parts.
    fn abridge(&self, out: &mut String, id: LocationId) {
        let _ = self.all[id].write(out, plain_attr, &mut |out, part| match self.is_long(part) {
            true => out.push('…'),
            false => self.abridge(out, part),
        });
    }
}

/// What may have a location.
#[derive(Clone, Copy)]
pub(crate) enum Located {
    Op(OpId),
    Argument(ValueId),
    Function(FuncId),
}

impl Module {
    /// Where an op came from, as in `loc("model.py":3:7)`, if its text said so or it was imported.
    pub fn location(&self, op: OpId) -> Option<String> {
        let mut text = "loc(".to_owned();
        self.locations.abridge(&mut text, self.location_id(Located::Op(op))?);
        Some(text + ")")
    }

    pub(crate) fn locations(&self) -> &Locations {
        &self.locations
    }

    pub(crate) fn raw_locations(&mut self) -> &mut Locations {
        &mut self.locations
    }

    /// The location that it was given, in the text or since.
    pub(crate) fn location_id(&self, item: Located) -> Option<LocationId> {
        let offset = self.offset_of(item)?;
        match self.made_at(offset) {
            Some((_, id)) => Some(id),
            None => self.locations.written.get(&offset).copied(),
        }
    }

    /// Its place in the source, which is the location of whatever was given no other. As in MLIR,
    /// the column counts bytes.
    pub(crate) fn location_in_source(&self, item: Located) -> Location {
        let Some(offset) = self.offset_of(item).and_then(|offset| self.true_offset(offset)) else {
            return Location::Unknown;
        };
        let (source, offset) = (self.source(), offset as usize);
        let line = source.line_index(offset);
        let position = format!("{}:{}", line + 1, offset - source.line_range(line).start + 1);
        Location::File(source.name().as_bytes().into(), position.into())
    }

    /// Gives it a location, and keeps its place in the source.
    pub(crate) fn raw_set_location(&mut self, item: Located, id: LocationId) {
        let index = self.source().text().len() + self.locations.made.len();
        let Some(new) = u32::try_from(index).ok().filter(|&new| new < u32::MAX) else { return };
        let offset = self.offset_of(item).and_then(|offset| self.true_offset(offset));
        self.locations.made.push((offset, id));
        self.raw_set_offset(item, new);
    }

    /// The place in the source that an offset stands for.
    pub(super) fn true_offset(&self, offset: u32) -> Option<u32> {
        self.made_at(offset).map_or(Some(offset), |(offset, _)| offset)
    }

    fn made_at(&self, offset: u32) -> Option<(Option<u32>, LocationId)> {
        let index = offset.index().checked_sub(self.source().text().len())?;
        self.locations.made.get(index).copied()
    }
}
