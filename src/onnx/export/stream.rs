//! Writes a model without holding its weights in memory.
//!
//! In protobuf, fields may come in any order, and a message is a length and then its fields. So the
//! graph is encoded without its initializers, and each of those follows it a chunk at a time.

use std::io::{self, BufWriter, Write};

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};

use crate::ir::{ConstantValue, ElemType, Module, OpId};
use crate::onnx::ops::{Initializer, Payload};
use crate::onnx::proto;

/// A model that is ready to be written.
pub(crate) struct Exported<'m> {
    module: &'m Module,
    /// The encoded model without its graph, and the graph without its initializers.
    header: Vec<u8>,
    graph: Vec<u8>,
    initializers: Vec<Initializer>,
}

impl<'m> Exported<'m> {
    /// Readers of protobuf refuse a message of this many bytes.
    const TOO_LARGE: u64 = 1 << 31;

    pub(super) fn new(
        module: &'m Module,
        header: proto::Model,
        graph: proto::Graph,
        initializers: Vec<Initializer>,
    ) -> Self {
        Self { module, header: header.encode_to_vec(), graph: graph.encode_to_vec(), initializers }
    }

    pub fn fits_in_one_file(&self) -> bool {
        self.graph_size().saturating_add(self.opening().len() as u64) < Self::TOO_LARGE
    }

    /// Makes each `file` constant external data, which must then be beside the model.
    pub fn leave_weights_outside(&mut self) {
        for Initializer { header, payload } in &mut self.initializers {
            let Payload::File(op) = *payload else { continue };
            let Some(ConstantValue::File { path, offset }) = self.module.constant(op) else {
                continue;
            };
            let length = self.module.ty(self.module.result(op)).byte_count();
            let entries = [
                ("location", path.to_owned()),
                ("offset", offset.to_string()),
                ("length", length.to_string()),
            ];
            header.external_data =
                entries.map(|(key, value)| proto::Entry { key: key.to_owned(), value }).into();
            header.data_location = proto::Tensor::EXTERNAL;
            *payload = Payload::External;
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        out.write_all(&self.opening())?;
        out.write_all(&self.graph)?;
        let mut buffer = Vec::new();
        for initializer in &self.initializers {
            out.write_all(&self.opening_of(initializer))?;
            match &initializer.payload {
                Payload::Dense(dense) if dense.is_splat() => {
                    out.write_all(dense.to_tensor().bytes())?
                }
                Payload::Dense(dense) => out.write_all(dense.stored().bytes())?,
                Payload::File(op) => self.copy_file_constant(*op, &mut buffer, &mut out)?,
                Payload::External => {}
            }
        }
        out.flush()
    }

    fn copy_file_constant(
        &self,
        op: OpId,
        buffer: &mut Vec<u8>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        const CHUNK: usize = 1 << 18;
        let ty = self.module.ty(self.module.result(op));
        buffer.resize(CHUNK, 0);
        (0..ty.byte_count()).step_by(CHUNK).try_for_each(|done| {
            let chunk = &mut buffer[..CHUNK.min(ty.byte_count() - done)];
            let read = self.module.read_file_constant(op, done as u64, chunk);
            read.map_err(|error| io::Error::other(error.message))?;
            if ty.elem() == ElemType::I1 {
                chunk.iter_mut().for_each(|byte| *byte = (*byte).min(1));
            }
            out.write_all(chunk)
        })
    }

    /// All that comes before the fields of the graph.
    fn opening(&self) -> Vec<u8> {
        [self.header.clone(), field_start(proto::Model::GRAPH_TAG, self.graph_size())].concat()
    }

    fn graph_size(&self) -> u64 {
        let size = |each| self.opening_of(each).len() as u64 + self.payload_size(each).unwrap_or(0);
        self.initializers.iter().map(size).fold(self.graph.len() as u64, u64::saturating_add)
    }

    /// All that comes before the elements of an initializer.
    fn opening_of(&self, initializer: &Initializer) -> Vec<u8> {
        let (mut fields, size) =
            (initializer.header.encode_to_vec(), self.payload_size(initializer));
        fields.extend(
            size.into_iter().flat_map(|size| field_start(proto::Tensor::RAW_DATA_TAG, size)),
        );
        let length = fields.len() as u64 + size.unwrap_or(0);
        [field_start(proto::Graph::INITIALIZER_TAG, length), fields].concat()
    }

    fn payload_size(&self, initializer: &Initializer) -> Option<u64> {
        let ty = match &initializer.payload {
            Payload::Dense(dense) => dense.ty(),
            Payload::File(op) => self.module.ty(self.module.result(*op)),
            Payload::External => return None,
        };
        Some(ty.byte_count() as u64)
    }
}

/// The tag and the length of a field that holds a message or bytes.
fn field_start(tag: u32, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(tag, WireType::LengthDelimited, &mut bytes);
    encode_varint(length, &mut bytes);
    bytes
}
