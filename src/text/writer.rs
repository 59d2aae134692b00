//! What the printers of both forms write through. A large module is printed on two threads.

use std::fmt::{self, Write as _};
use std::io::{self, Write};
use std::sync::mpsc;

use rustc_hash::FxHashMap;

use super::print_attr::write_mlir_attr;
use super::print_locations::LocationPrinter;
use crate::base::Table;
use crate::ir::{
    AttrsId, FuncId, Located, Module, OpId, OpKind, Placement, Storage, TypeId, ValueId,
};

/// A part of the text that can be printed without the others.
#[derive(Clone, Copy)]
pub(super) enum Piece {
    Opening(FuncId),
    /// An op of a function's own region, with all inside it.
    Op(OpId),
    Closing(FuncId),
}

type PrintPiece = fn(&Module, &mut Writer<'_>, Piece) -> io::Result<()>;

/// Every piece of the module in order, in runs of a few thousand.
fn runs(module: &Module) -> impl Iterator<Item = Vec<Piece>> {
    const RUN: usize = 2048;
    let (mut functions, mut open) = (module.functions(), None);
    std::iter::from_fn(move || {
        let mut run = Vec::new();
        while run.len() < RUN {
            match open.take() {
                None => {
                    let Some(function) = functions.next() else { break };
                    run.push(Piece::Opening(function));
                    open = Some((function, module.first_op(module.body(function))));
                }
                Some((function, None)) => run.push(Piece::Closing(function)),
                Some((function, mut next)) => {
                    while let Some(op) = next.filter(|_| run.len() < RUN) {
                        run.push(Piece::Op(op));
                        next = module.next_op(op);
                    }
                    open = Some((function, next));
                }
            }
        }
        Some(run).filter(|run| !run.is_empty())
    })
}

/// Prints the functions, and `module { ... }` around them if the text of its `attrs` is given.
pub(super) fn print_module(
    module: &Module,
    attrs: Option<&str>,
    locations: Option<&LocationPrinter<'_>>,
    sink: &mut dyn Write,
    print: PrintPiece,
) -> io::Result<()> {
    if let Some(attrs) = attrs {
        let mut head = "module".to_owned();
        if let Some(name) = module.module_symbol() {
            head.push(' ');
            write_mlir_attr(&mut head, &name);
        }
        writeln!(sink, "{head}{}{attrs} {{", if attrs.is_empty() { "" } else { " attributes" })?;
    }
    print_functions(module, locations, sink, print)?;
    if attrs.is_some() {
        writeln!(sink, "}}{}", locations.map(LocationPrinter::of_module).unwrap_or_default())?;
    }
    locations.map_or(Ok(()), |locations| locations.write_aliases(sink))
}

/// A second thread takes every other run, if the module is worth it.
fn print_functions(
    module: &Module,
    locations: Option<&LocationPrinter<'_>>,
    sink: &mut dyn Write,
    print: PrintPiece,
) -> io::Result<()> {
    const WORTH_A_THREAD: usize = 10_000;
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(4);
        let print_odd_runs = move || {
            let mut out = Writer::new(None, locations);
            for run in runs(module).skip(1).step_by(2) {
                let spare = String::with_capacity(out.text.capacity());
                if out.run(module, run, print).is_err()
                    || sender.send(std::mem::replace(&mut out.text, spare)).is_err()
                {
                    break;
                }
            }
        };
        let has_help = module.value_count() >= WORTH_A_THREAD
            && std::thread::Builder::new().spawn_scoped(scope, print_odd_runs).is_ok();
        let mut out = Writer::new(Some(sink), locations);
        for (index, run) in runs(module).enumerate() {
            if has_help && index % 2 == 1 {
                out.text = receiver.recv().map_err(io::Error::other)?;
            } else {
                out.run(module, run, print)?;
            }
            out.flush()?;
        }
        Ok(())
    })
}

/// A buffer in front of the sink, with the small pieces that both forms write.
pub(super) struct Writer<'a> {
    pub text: String,
    sink: Option<&'a mut dyn Write>,
    locations: Option<&'a LocationPrinter<'a>>,
    type_texts: Table<TypeId, String>,
    attr_texts: FxHashMap<(OpKind, AttrsId, Storage, Placement), String>,
    /// How many more ops have the names of their operands in the cache.
    ops_warmed: usize,
}

impl<'a> Writer<'a> {
    fn new(sink: Option<&'a mut dyn Write>, locations: Option<&'a LocationPrinter<'a>>) -> Self {
        let (text, type_texts, attr_texts) = Default::default();
        Self { text, sink, locations, type_texts, attr_texts, ops_warmed: 0 }
    }

    fn run(&mut self, module: &Module, run: Vec<Piece>, print: PrintPiece) -> io::Result<()> {
        self.ops_warmed = 0;
        run.into_iter().try_for_each(|piece| print(module, self, piece))
    }

    /// Writes what `text_of` makes of an op's attributes, storage and placement, which ops repeat.
    #[inline]
    pub fn attrs_of(&mut self, module: &Module, op: OpId, text_of: fn(&Module, OpId) -> String) {
        let is_plain = module.attrs_id(op) == AttrsId::none()
            && module.storage(op) == Storage::Fresh
            && module.placement(op) == Placement::NONE;
        if !is_plain {
            self.some_attrs_of(module, op, text_of);
        }
    }

    fn some_attrs_of(&mut self, module: &Module, op: OpId, text_of: fn(&Module, OpId) -> String) {
        const MOST_KEPT: usize = 1 << 16;
        let header = module.header(op);
        let key = (header.kind, header.attrs, header.storage, header.placement);
        if let Some(text) = self.attr_texts.get(&key) {
            return self.text.push_str(text);
        }
        let text = text_of(module, op);
        self.push(&text);
        if self.attr_texts.len() < MOST_KEPT {
            self.attr_texts.insert(key, text);
        }
    }

    /// Starts the line of the next op. Operands defined far away each cost three cache misses, so
    /// those of the next few ops are fetched together.
    #[inline]
    pub fn begin_op(&mut self, module: &Module, op: OpId, depth: usize) {
        if self.ops_warmed == 0 {
            self.ops_warmed = module.warm_operand_names(op);
        }
        self.ops_warmed -= 1;
        self.indent(depth);
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn shows_locations(&self) -> bool {
        self.locations.is_some()
    }

    #[inline]
    pub fn location(&mut self, item: Located) {
        if let Some(locations) = self.locations {
            locations.write(&mut self.text, item);
        }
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
        const FULL: usize = 1 << 19;
        self.text.push('\n');
        if self.text.len() >= FULL { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(sink) = &mut self.sink {
            sink.write_all(self.text.as_bytes())?;
            self.text.clear();
        }
        Ok(())
    }

    #[inline(always)]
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

    #[inline(always)]
    pub fn type_of(&mut self, module: &Module, value: ValueId) {
        match self.type_texts[module.type_id(value)].as_str() {
            "" => self.unfamiliar_type(module, module.type_id(value)),
            text => self.text.push_str(text),
        }
    }

    #[cold]
    fn unfamiliar_type(&mut self, module: &Module, ty: TypeId) {
        self.type_texts[ty] = module.type_by_id(ty).to_string();
        self.text.push_str(&self.type_texts[ty]);
    }

    #[inline(always)]
    pub fn value(&mut self, module: &Module, value: ValueId) {
        self.text.push('%');
        self.push(module.name(value));
    }

    #[inline(always)]
    pub fn values(&mut self, module: &Module, values: &[ValueId]) {
        for (index, &value) in values.iter().enumerate() {
            if index > 0 {
                self.push(", ");
            }
            self.value(module, value);
        }
    }
}
