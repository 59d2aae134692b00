//! What the printers of both forms write through.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use crate::base::Table;
use crate::ir::{Module, OpId, TypeId, ValueId};

/// A buffer in front of the sink, with the small pieces that both forms write.
pub(super) struct Output<'a> {
    pub text: String,
    sink: &'a mut dyn Write,
    type_texts: Table<TypeId, String>,
    /// Runs ahead of the printer, by `ops_warmed` ops.
    coming_ops: Box<dyn Iterator<Item = OpId> + 'a>,
    ops_warmed: usize,
    coming_operands: Vec<ValueId>,
}

impl<'a> Output<'a> {
    pub fn new(module: &'a Module, sink: &'a mut dyn Write) -> Self {
        let (text, type_texts, coming_operands) = Default::default();
        Self {
            text,
            sink,
            type_texts,
            coming_ops: Box::new(module.walk_all()),
            ops_warmed: 0,
            coming_operands,
        }
    }

    /// Starts the line of the next op. Operands defined far away each cost three cache misses, so
    /// those of the next few ops are fetched together.
    #[inline]
    pub fn begin_op(&mut self, module: &Module, depth: usize) {
        const OPS_AHEAD: usize = 64;
        if self.ops_warmed == 0 {
            self.coming_operands.clear();
            self.coming_operands.extend(
                self.coming_ops.by_ref().take(OPS_AHEAD).flat_map(|op| module.operands(op)),
            );
            module.warm_names(&self.coming_operands);
            self.ops_warmed = OPS_AHEAD;
        }
        self.ops_warmed -= 1;
        self.indent(depth);
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn display(&mut self, item: impl fmt::Display) {
        let _ = write!(self.text, "{item}");
    }

    #[inline]
    pub fn indent(&mut self, depth: usize) {
        (0..depth).for_each(|_| self.push("  "));
    }

    #[inline]
    pub fn end_line(&mut self) -> io::Result<()> {
        const FULL: usize = 1 << 17;
        self.text.push('\n');
        if self.text.len() >= FULL { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.sink.write_all(self.text.as_bytes())?;
        self.text.clear();
        Ok(())
    }

    #[inline]
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.push(", ");
            }
            write(self, item);
        }
    }

    #[inline]
    pub fn type_of(&mut self, module: &Module, value: ValueId) {
        let ty = module.type_id(value);
        let text = &mut self.type_texts[ty];
        if text.is_empty() {
            *text = module.type_by_id(ty).to_string();
        }
        self.text.push_str(text);
    }

    #[inline]
    pub fn value(&mut self, module: &Module, value: ValueId) {
        self.text.push('%');
        self.push(module.name(value));
    }

    #[inline]
    pub fn values(&mut self, module: &Module, values: &[ValueId]) {
        self.list(values, |out, &value| out.value(module, value));
    }
}
