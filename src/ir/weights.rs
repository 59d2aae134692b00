//! How `file` constants get their bytes. The library opens no file: its caller lends it a reader.

use std::fmt::Debug;
use std::sync::Arc;

use super::{ConstantValue, Module, OpId, Tensor, Type};
use crate::base::Diagnostic;

/// Reads the files that `constant file<"name", offset>` refers to.
pub(crate) trait WeightFiles: Debug + Send + Sync {
    /// Fills `bytes` from an offset of a file, or says why it cannot.
    fn read(&self, name: &str, offset: u64, bytes: &mut [u8]) -> Result<(), String>;
}

impl Module {
    /// Lends the module a reader for its `file` constants. Without one, reading them is an error.
    pub(crate) fn set_weight_files(&mut self, files: Arc<dyn WeightFiles>) {
        self.weight_files = Some(files);
    }

    /// Whether a pass has made `dense` constants of `file` ones. They belong in a file again.
    pub(crate) fn has_loaded_weights(&self) -> bool {
        self.has_loaded_weights
    }

    pub(crate) fn raw_note_loaded_weights(&mut self) {
        self.has_loaded_weights = true;
    }

    /// Every element of a `constant`. The caller has checked that its type fits in memory.
    pub(crate) fn constant_tensor(&self, op: OpId) -> Result<Tensor, Diagnostic> {
        if let Some(ConstantValue::Dense(dense)) = self.constant(op) {
            return Ok(dense.to_tensor());
        }
        let mut tensor = Tensor::zeros(self.ty(self.result(op)).clone());
        self.read_file_constant(op, 0, tensor.as_slice_mut())?;
        tensor.normalize_booleans();
        Ok(tensor)
    }

    /// A `gather` along axis 0 of a `file` constant. It reads only those rows.
    pub(crate) fn read_file_rows(
        &self,
        table: OpId,
        indices: &Tensor,
        result: &Type,
    ) -> Result<Tensor, String> {
        let (_, rows, row_length) = self.ty(self.result(table)).around_axis(0);
        let (mut tensor, row_size) =
            (Tensor::zeros(result.clone()), row_length * result.elem().size());
        for (position, index) in indices.numbers::<i128>().enumerate() {
            let row = usize::try_from(if index < 0 { index + rows as i128 } else { index }).ok();
            let row = row
                .filter(|&row| row < rows)
                .ok_or_else(|| format!("index {index} is out of range"))?;
            let bytes = &mut tensor.as_slice_mut()[position * row_size..][..row_size];
            self.read_file_constant(table, (row * row_size) as u64, bytes)
                .map_err(|error| error.message)?;
        }
        tensor.normalize_booleans();
        Ok(tensor)
    }

    /// Reads part of a `file` constant, from `skip` bytes into it.
    pub(crate) fn read_file_constant(
        &self,
        op: OpId,
        skip: u64,
        bytes: &mut [u8],
    ) -> Result<(), Diagnostic> {
        match (self.constant(op), &self.weight_files) {
            (Some(ConstantValue::File { path, offset }), Some(files)) => {
                // A reader may refuse the constant's own offset, as one in a file's header.
                let start = if skip > 0 { files.read(path, offset, &mut []) } else { Ok(()) };
                start.and_then(|()| files.read(path, offset.saturating_add(skip), bytes))
            }
            _ => Err("this constant's file is not available".to_owned()),
        }
        .map_err(|why| self.error(op, why))
    }
}
