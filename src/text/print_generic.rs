//! Prints a module in MLIR's generic form, which `mlir-opt --allow-unregistered-dialect` accepts.

use std::io::{self, Write};

use super::print_attr::{write_attr_name, write_mlir_attr};
use super::print_locations::{LocationPrinter, ShownLocations};
use super::writer::{Piece, Writer, print_module};
use crate::ir::{
    Attr, Attrs, Dense, ElemType, FuncId, Located, Module, OpId, OpKind, Placement, RegionId,
    Storage, Tensor, Trips, ValueId,
};

pub(crate) fn print_generic(
    module: &Module,
    shown: ShownLocations,
    sink: &mut dyn Write,
) -> io::Result<()> {
    let locations = LocationPrinter::new(module, shown, true);
    let attrs = prefixed_attrs(module.module_attrs());
    print_module(module, Some(&attrs), locations.as_ref(), sink, |module, out, piece| {
        Printer { module, out }.piece(piece)
    })
}

struct Printer<'a, 'o> {
    module: &'a Module,
    out: &'a mut Writer<'o>,
}

impl Printer<'_, '_> {
    fn piece(&mut self, piece: Piece) -> io::Result<()> {
        match piece {
            Piece::Op(op) => return self.op(op, 2),
            Piece::Opening(function) => self.signature(function),
            Piece::Closing(function) => {
                self.out.push("  }");
                self.out.location(Located::Function(function));
            }
        }
        self.out.end_line()
    }

    fn signature(&mut self, function: FuncId) {
        let (module, body) = (self.module, self.module.body(function));
        self.out.push(if module.is_private(function) {
            "  func.func private "
        } else {
            "  func.func "
        });
        write_mlir_attr(&mut self.out.text, &module.symbol(function));
        self.arguments(body);
        self.out.push(" -> (");
        self.out.list(module.yielded(body).iter().enumerate(), |out, (index, &result)| {
            out.type_of(module, result);
            out.push(&prefixed_attrs(module.result_attrs(function, index)));
        });
        self.out.push(")");
        if !module.function_attrs(function).is_empty() {
            self.out.push(" attributes");
            self.out.push(&prefixed_attrs(module.function_attrs(function)));
        }
        self.out.push(" {");
    }

    fn arguments(&mut self, region: RegionId) {
        let module = self.module;
        self.out.push("(");
        self.out.list(module.arguments(region), |out, &argument| {
            write_value(out, module, argument);
            out.push(": ");
            out.type_of(module, argument);
            out.push(&prefixed_attrs(module.argument_attrs(argument)));
            out.location(Located::Argument(argument));
        });
        self.out.push(")");
    }

    fn op(&mut self, op: OpId, depth: usize) -> io::Result<()> {
        let (module, kind, results) = (self.module, self.module.kind(op), self.module.results(op));
        let operands = || {
            module
                .operands(op)
                .iter()
                .copied()
                .chain(module.after(op).iter().map(|entry| entry.value))
        };
        self.out.begin_op(module, op, depth);
        self.out.list(results, |out, &result| write_value(out, module, result));
        self.out.push(if results.is_empty() { "\"" } else { " = \"" });
        self.out.push(if kind == OpKind::Return { "func." } else { "graph." });
        self.out.push(kind.name());
        self.out.push("\"(");
        self.out.list(operands(), |out, operand| write_value(out, module, operand));
        self.out.push(")");
        for (index, &region) in module.regions(op).iter().enumerate() {
            self.out.push(if index == 0 { " (" } else { ", " });
            self.region(region, depth)?;
        }
        self.out.push(if module.regions(op).is_empty() { "" } else { ")" });
        if module.after(op).is_empty() && !matches!(kind, OpKind::Loop | OpKind::Yield) {
            self.out.attrs_of(module, op, op_attrs_text);
        } else {
            self.out.push(&op_attrs_text(module, op));
        }
        self.out.push(" : (");
        self.out.list(operands(), |out, operand| out.type_of(module, operand));
        self.out.push(if results.len() == 1 { ") -> " } else { ") -> (" });
        self.out.list(results, |out, &result| out.type_of(module, result));
        self.out.push(if results.len() == 1 { "" } else { ")" });
        self.out.location(Located::Op(op));
        self.out.end_line()
    }

    fn region(&mut self, region: RegionId, depth: usize) -> io::Result<()> {
        self.out.push("{\n");
        if !self.module.arguments(region).is_empty() {
            self.out.indent(depth);
            self.out.push("^bb0");
            self.arguments(region);
            self.out.push(":\n");
        }
        self.module.ops(region).try_for_each(|op| self.op(op, depth + 1))?;
        self.out.indent(depth);
        self.out.push("}");
        Ok(())
    }
}

/// With an `after` or a loop's clauses in it, this is more than a function of the op's header.
fn op_attrs_text(module: &Module, op: OpId) -> String {
    // An opaque op's own `after` attribute is renamed, so as not to clash with ours.
    let own = module
        .attrs(op)
        .iter()
        .map(|(name, value)| entry(if name == "after" { "graph.after" } else { name }, value));
    let mut entries: Vec<String> = own.collect();
    match module.storage(op) {
        Storage::Fresh => {}
        Storage::View => entries.push("view".to_owned()),
        Storage::InPlace(operand) => entries.push(entry("inplace", &Attr::Int(operand.into()))),
    }
    let Placement { ipu, stage } = module.placement(op);
    entries.extend(ipu.map(|ipu| entry("ipu", &Attr::Int(ipu.into()))));
    entries.extend(stage.map(|stage| entry("stage", &Attr::Int(stage.into()))));
    entries.extend(structure(module, op));
    if !module.after(op).is_empty() {
        entries.push(array("after", module.after(op).iter().map(|entry| entry.tied.into())));
    }
    braced(&entries)
}

/// The attributes that stand for a loop's clauses, or its `yield`'s.
fn structure(module: &Module, op: OpId) -> Vec<String> {
    let holder = if module.kind(op) == OpKind::Yield { module.parent(op) } else { Some(op) };
    let Some(parts) = holder.and_then(|holder| module.as_loop(holder)) else { return Vec::new() };
    let (carried, condition) = (parts.carried.len(), parts.condition.is_some().into());
    if parts.op != op {
        return vec![array("segments", [carried, parts.scans.len(), condition])];
    }
    let has_count = matches!(parts.trips, Trips::Value(_)).into();
    let mut entries =
        vec![array("segments", [has_count, condition, carried, parts.captures.len()])];
    if let Trips::Literal(count) = parts.trips {
        let as_tensor =
            |_| Attr::Dense(Dense::new(Tensor::scalar(ElemType::U64, i128::from(count))));
        entries.push(entry("trips", &i64::try_from(count).map_or_else(as_tensor, Attr::Int)));
    }
    entries
}

fn array(name: &str, entries: impl IntoIterator<Item = usize>) -> String {
    let entries: Vec<String> = entries.into_iter().map(|entry| entry.to_string()).collect();
    format!("{name} = array<i32: {}>", entries.join(", "))
}

/// In MLIR a name that starts with a digit must be all digits.
fn write_value(out: &mut Writer<'_>, module: &Module, value: ValueId) {
    let name = module.name(value);
    out.push("%");
    if name.starts_with(|c: char| c.is_ascii_digit())
        && !name.bytes().all(|byte| byte.is_ascii_digit())
    {
        let mut prefixed = format!("_{name}");
        while module.is_name_taken(&prefixed) {
            prefixed.insert(0, '_');
        }
        return out.push(&prefixed);
    }
    out.push(name);
}

/// The attributes of a module, an argument or a result, which MLIR wants to have a dialect's
/// prefix.
fn prefixed_attrs(attrs: &Attrs) -> String {
    let prefixed = |(name, value): (&str, _)| {
        entry(&format!("{}{name}", if name.contains('.') { "" } else { "graph." }), value)
    };
    braced(&attrs.iter().map(prefixed).collect::<Vec<_>>())
}

fn braced(entries: &[String]) -> String {
    if entries.is_empty() { String::new() } else { format!(" {{{}}}", entries.join(", ")) }
}

fn entry(name: &str, value: &Attr) -> String {
    let mut text = String::new();
    write_attr_name(&mut text, name);
    if *value != Attr::Flag {
        text.push_str(" = ");
        write_mlir_attr(&mut text, value);
    }
    text
}
