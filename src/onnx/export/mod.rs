//! Turns a module's entry into an ONNX model.
//!
//! ONNX has values and no storage, so `view` and `inplace` are dropped once it is certain that no
//! op can tell. Calls are expanded, and copies between IPUs left out. All checks come before the
//! first byte is written.

mod arithmetic;
mod control;
mod emitter;
mod network;
mod ops;
mod rearranging;
mod stream;

use rustc_hash::{FxHashMap, FxHashSet};

use self::emitter::{Emitter, Wire};
use self::stream::Exported;
use super::{NEWEST_OPSET, canonical_domain, opaque, proto};
use crate::analysis::{Analyses, During, Overwritten, Writes};
use crate::base::{Diagnostic, Table};
use crate::ir::{Attrs, FuncId, Module, OpId, OpKind, ValueId};

/// The oldest opset that has all our ops. Opaque ops may hold a model to another.
const DEFAULT_OPSET: i64 = 19;
const OLDEST_OPSET: i64 = 9;

/// The most ops that expanding calls may add.
const MAX_EXPANSION: usize = 4_000_000;

pub(crate) fn export(module: &Module) -> Result<Exported<'_>, Diagnostic> {
    let entry = only_entry(module)?;
    let functions = reachable_functions(module, entry)?;
    check_storage(module, entry, &functions)?;
    let opset_import = opsets(module, &functions)?;
    let opset = opset_import[0].version;
    let (wires, output_names, constants) = Default::default();
    let mut exporter =
        Exporter { module, out: Emitter::new(opset), wires, output_names, constants, depth: 0 };
    let graph = exporter.entry(entry)?;
    let header = proto::Model {
        ir_version: ir_version(opset),
        producer_name: env!("CARGO_PKG_NAME").to_owned(),
        producer_version: env!("CARGO_PKG_VERSION").to_owned(),
        opset_import,
        ..proto::Model::default()
    };
    Ok(Exported::new(module, header, graph, exporter.out.into_initializers()))
}

/// The oldest version of the file format that goes with an opset.
fn ir_version(opset: i64) -> i64 {
    match opset {
        ..=18 => 8,
        19 | 20 => 9,
        21 | 22 => 10,
        23 => 11,
        24 => 12,
        25..=27 => 13,
        _ => 14,
    }
}

fn only_entry(module: &Module) -> Result<FuncId, Diagnostic> {
    let mut entries = module.functions().filter(|&function| !module.is_private(function));
    let entry = entries.next().ok_or_else(|| Diagnostic::error("there is no entry to export"))?;
    let at = |function, message| Diagnostic::error(message).at(module.function_span(function));
    if let Some(second) = entries.next() {
        let message =
            format!("an ONNX model has one entry, and `{}` is a second", module.symbol(second));
        return Err(at(second, message).with_help("make all functions but one `private`"));
    } else if module.yielded(module.body(entry)).is_empty() {
        let message =
            format!("an ONNX model needs an output, and `{}` has none", module.symbol(entry));
        return Err(at(entry, message));
    }
    Ok(entry)
}

/// Also checks that expanding their calls is feasible.
fn reachable_functions(module: &Module, entry: FuncId) -> Result<Vec<FuncId>, Diagnostic> {
    let uncalled: FxHashSet<FuncId> = module.uncalled_functions().into_iter().collect();
    let mut functions = module.call_order().callees_first;
    functions.retain(|function| !uncalled.contains(function));
    let mut sizes = Table::<FuncId, usize>::default();
    for &function in &functions {
        let size = |op| module.callee(op).map_or(1, |callee| sizes[callee]);
        sizes[function] =
            module.walk(module.body(function)).map(size).fold(0, usize::saturating_add);
    }
    if sizes[entry] > module.op_count() + MAX_EXPANSION {
        let message = format!("expanding the calls would add more than {MAX_EXPANSION} ops");
        return Err(Diagnostic::error(message).at(module.function_span(entry)));
    }
    Ok(functions)
}

fn check_storage(module: &Module, entry: FuncId, functions: &[FuncId]) -> Result<(), Diagnostic> {
    let writes = Analyses::default().get::<Writes>(module);
    for &argument in module.arguments(module.body(entry)) {
        if module.argument_attrs(argument).has("variable")
            && let Err(Overwritten { writer: Some(writer), .. }) =
                writes.check(module, argument, During::Always)
        {
            let name = module.name(argument);
            return Err(module
                .error(writer, format!("ONNX cannot express this update of the variable `%{name}`"))
                .with_help("drop `inplace`, and return the new value"));
        }
    }
    let stale =
        functions.iter().find_map(|&function| writes.first_overwritten_read(module, function));
    let Some((reader, Overwritten { value, writer })) = stale else { return Ok(()) };
    let message = format!(
        "ONNX cannot express this read of `%{}` after it is overwritten",
        module.name(value)
    );
    let error =
        module.error(reader, message).with_help("read the result of the op that overwrites it");
    Err(writer.into_iter().fold(error, |error, writer| {
        error.with_note(module.span(writer), format!("by {}", module.describe(writer)))
    }))
}

/// The version of each domain, the standard one first. The opaque ops of a domain must agree.
fn opsets(module: &Module, functions: &[FuncId]) -> Result<Vec<proto::Opset>, Diagnostic> {
    let mut versions = std::collections::BTreeMap::new();
    let ops = functions.iter().flat_map(|&function| module.walk(module.body(function)));
    for op in ops.filter(|&op| module.kind(op) == OpKind::Opaque) {
        let domain = module.attrs(op).text(opaque::DOMAIN).map_or("", canonical_domain);
        let version = match (domain, module.attrs(op).int(opaque::OPSET)) {
            ("", Some(version @ OLDEST_OPSET..=NEWEST_OPSET)) => version,
            ("", Some(_)) => {
                let range = format!("from {OLDEST_OPSET} to {NEWEST_OPSET}");
                return Err(module.error(op, format!("to be exported, its opset must be {range}")));
            }
            ("", None) => {
                return Err(module
                    .error(op, "this opaque op does not say what it is in ONNX")
                    .with_help(
                        "add `onnx.opset = 19` for a standard op, or `onnx.domain = \
                         \"com.example\"` for one of your own",
                    ));
            }
            (_, version) => version.unwrap_or(1),
        };
        let (agreed, first) = *versions.entry(domain).or_insert((version, op));
        if agreed != version {
            return Err(module
                .error(op, format!("this op needs opset {version}, but a model has only one"))
                .with_note(
                    module.span(first),
                    format!("{} needs opset {agreed}", module.describe(first)),
                ));
        }
    }
    let standard = ("", versions.remove("").map_or(DEFAULT_OPSET, |(version, _)| version));
    let others = versions.into_iter().map(|(domain, (version, _))| (domain, version));
    let all = std::iter::once(standard).chain(others);
    Ok(all.map(|(domain, version)| proto::Opset { domain: domain.to_owned(), version }).collect())
}

fn outside_name(attrs: &Attrs) -> Option<&str> {
    attrs.text("name").filter(|name| !name.is_empty())
}

struct Exporter<'m> {
    module: &'m Module,
    out: Emitter,
    /// Inside a callee, as of the call being expanded.
    wires: FxHashMap<ValueId, Wire>,
    /// The names that are kept for the entry's results, until their nodes take them.
    output_names: FxHashMap<ValueId, String>,
    /// The constants that have become initializers, which every expansion of a call shares.
    constants: FxHashMap<OpId, Wire>,
    /// The number of graphs around the one being written.
    depth: usize,
}

impl Exporter<'_> {
    fn entry(&mut self, entry: FuncId) -> Result<proto::Graph, Diagnostic> {
        let (module, body) = (self.module, self.module.body(entry));
        let (arguments, results) = (module.arguments(body), module.yielded(body));
        let names = self.interface_names(entry)?;
        let (input_names, output_names) = names.split_at(arguments.len());
        for (&argument, name) in arguments.iter().zip(input_names) {
            self.wires.insert(argument, Wire::new(name, module.ty(argument).elem()));
        }
        self.output_names = results.iter().copied().zip(output_names.iter().cloned()).collect();
        let wires = self.region(body)?;
        let mut copied = FxHashSet::default();
        for (wire, name) in wires.iter().zip(output_names) {
            if *wire.name != **name && copied.insert(name) {
                self.out.push(Emitter::node_of("Identity", &[wire], vec![name.clone()], []));
            }
        }
        let declare =
            |(name, &value): (&String, &ValueId)| proto::ValueInfo::new(name, module.ty(value));
        Ok(proto::Graph {
            name: module.function_name(entry).to_owned(),
            input: input_names.iter().zip(arguments).map(declare).collect(),
            output: output_names.iter().zip(results).map(declare).collect(),
            ..self.out.take_graph()
        })
    }

    /// The names of the inputs and then of the outputs: each its `name`, or else that of its value.
    fn interface_names(&mut self, entry: FuncId) -> Result<Vec<String>, Diagnostic> {
        let (module, body) = (self.module, self.module.body(entry));
        let inputs = module
            .arguments(body)
            .iter()
            .map(|&x| (x, Some(outside_name(module.argument_attrs(x)).unwrap_or(module.name(x)))));
        let outputs = module.yielded(body).iter().enumerate();
        let outputs =
            outputs.map(|(index, &x)| (x, outside_name(module.result_attrs(entry, index))));
        let all: Vec<(ValueId, Option<&str>)> = inputs.chain(outputs).collect();
        let mut holders = FxHashMap::default();
        for (value, name) in all.iter().filter_map(|&(value, name)| Some((value, name?))) {
            if *holders.entry(name).or_insert(value) != value {
                let message = format!("two different inputs or outputs are named `{name}`");
                return Err(Diagnostic::error(message).at(module.value_span(value)));
            }
            self.out.names.reserve(name);
        }
        let name_of = |(value, name): (ValueId, Option<&str>)| {
            name.map_or_else(|| self.out.names.fresh(module.name(value)), str::to_owned)
        };
        Ok(all.into_iter().map(name_of).collect())
    }

    fn wires_of(&self, values: &[ValueId]) -> Vec<Wire> {
        values.iter().map(|value| self.wires[value].clone()).collect()
    }

    /// The name for the output of a node that makes `value`.
    fn name_for(&mut self, value: ValueId) -> String {
        self.output_names
            .remove(&value)
            .unwrap_or_else(|| self.out.names.fresh(self.module.name(value)))
    }

    /// Gives a value a name, for the caller to define.
    fn declare(&mut self, value: ValueId) -> String {
        let name = self.name_for(value);
        self.wires.insert(value, Wire::new(&name, self.module.ty(value).elem()));
        name
    }
}
