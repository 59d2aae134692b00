//! The sweep over a graph: names and their scopes, and the choice of a rule for each node.

use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Importer;
use super::report::Remedy;
use super::sources::ValueSource;
use crate::base::{Diagnostic, count};
use crate::ir::{Attrs, Located, Location, OpId, OpKind, Type, ValueId};
use crate::onnx::names::readable_name;
use crate::onnx::ops::{
    Entry, Node, Outcome, Refusal, Site, entry_named, import_node, invalid, no_equivalent,
};
use crate::onnx::{RENAME_ATTRIBUTE, canonical_domain, opaque, proto};
use crate::rewrite::NewOp;

/// ONNX's version converter has no rules for most ops of earlier opsets.
const OLDEST_CONVERTIBLE_OPSET: i64 = 6;

/// What the names of one graph stand for.
pub(super) struct Scope<'a> {
    graph: &'a proto::Graph,
    /// `None` for the result of a node that could not be imported.
    values: FxHashMap<&'a str, Option<ValueId>>,
    /// What the graph records of each value. A record that has a shape wins.
    records: FxHashMap<&'a str, &'a proto::ValueInfo>,
}

impl<'a> Scope<'a> {
    pub fn new(graph: &'a proto::Graph) -> Self {
        let mut records: Vec<_> =
            graph.output.iter().chain(&graph.value_info).chain(&graph.input).collect();
        records.sort_by_key(|record| is_complete(record));
        let records = records.into_iter().map(|record| (record.name.as_str(), record)).collect();
        Self { graph, values: FxHashMap::default(), records }
    }
}

/// Whether a record gives a shape, or else says that the value is no tensor.
fn is_complete(record: &proto::ValueInfo) -> bool {
    record.ty.as_ref().is_some_and(|ty| ty.tensor_type.iter().all(|tensor| tensor.shape.is_some()))
}

impl<'a> Importer<'a, '_, '_> {
    /// Appends a graph's ops at the builder's site, and gives its outputs. A node that fails goes
    /// among the blockers, and then there are none. The error is for a graph that is malformed.
    pub(super) fn graph(
        &mut self,
        graph: &'a proto::Graph,
        inputs: &[(&'a str, ValueId)],
    ) -> Result<Option<Vec<ValueId>>, Diagnostic> {
        if !graph.sparse_initializer.is_empty() {
            return Err(Diagnostic::error("sparse initializers are not supported"));
        }
        self.scopes.push(Scope::new(graph));
        inputs.iter().try_for_each(|&(name, value)| self.define(name, value))?;
        // The initializer of an input is its default.
        let inputs: FxHashSet<&str> = inputs.iter().map(|&(name, _)| name).collect();
        for tensor in graph.initializer.iter().filter(|tensor| !inputs.contains(&*tensor.name)) {
            let value = self.initializer(tensor)?;
            self.define(&tensor.name, value)?;
        }
        let (outer, mut is_whole) = (self.build.site.clone(), true);
        for node in &graph.node {
            is_whole &= self.sweep_node(node, &outer)?;
        }
        self.build.site = outer;
        let outputs = graph.output.iter().map(|output| {
            let missing = || format!("nothing defines the output `{}`", output.name);
            self.find(&output.name).ok_or_else(|| Diagnostic::error(missing()))
        });
        let outputs: Option<Vec<ValueId>> = outputs.collect::<Result<_, _>>()?;
        self.scopes.pop();
        Ok(outputs.filter(|_| is_whole))
    }

    /// Says whether the node could be imported.
    fn sweep_node(&mut self, node: &'a proto::Node, outer: &Site) -> Result<bool, Diagnostic> {
        self.build.site = outer.clone();
        let (mark, blockers) = (self.build.mark(), self.blockers.len());
        let inputs = node.input.iter().map(|name| self.input(name)).collect::<Outcome<_>>();
        let inputs = match inputs {
            Ok(inputs) => inputs,
            Err(Refusal::Blocked) => {
                self.pass_over(node);
                return Ok(self.leave_undefined(node));
            }
            Err(why) => return Err(why.about(node)),
        };
        match self.node(node, inputs) {
            Ok(()) => {
                let ops: Vec<OpId> = self.build.ops_since(mark).collect();
                let name = [&node.name].into_iter().chain(&node.output).find(|it| !it.is_empty());
                self.locate(&ops, name.unwrap_or(&node.op_type));
                return Ok(true);
            }
            Err(Refusal::Blocked) => self.blockers.note_inside(blockers, node),
            Err(malformed @ Refusal::Inner(_)) => return Err(malformed.about(node)),
            Err(why) => self.blockers.add(node, why.about(node)),
        }
        Ok(self.leave_undefined(node))
    }

    fn leave_undefined(&mut self, node: &'a proto::Node) -> bool {
        if let Some(scope) = self.scopes.last_mut() {
            scope.values.extend(node.output.iter().map(|name| (name.as_str(), None)));
        }
        false
    }

    /// Gives `name` as the location of each op, and of all inside it, that has none yet.
    pub(super) fn locate(&mut self, ops: &[OpId], name: &str) {
        let ir = &mut *self.build.ir;
        for op in ops.iter().flat_map(|&op| ir.walk_from(op)).collect::<Vec<_>>() {
            if ir.location_id(Located::Op(op)).is_none() {
                ir.set_location(Located::Op(op), Location::named(name));
            }
        }
    }

    pub(super) fn initializer(&mut self, tensor: &'a proto::Tensor) -> Result<ValueId, Diagnostic> {
        let value = self.weights.constant(&mut self.build, tensor);
        let value = value.map_err(|why| why.about(format!("the initializer `{}`", tensor.name)))?;
        self.sources.initializers.insert(value, tensor);
        self.locate(self.build.ir.producer(value).as_slice(), &tensor.name);
        Ok(value)
    }

    fn record(&self, name: &str) -> Option<&'a proto::ValueInfo> {
        self.scopes.last()?.records.get(name).copied()
    }

    /// A value that has several names keeps the first.
    fn define(&mut self, name: &'a str, value: ValueId) -> Result<(), Diagnostic> {
        self.sizes.check_type(name, self.build.ir.ty(value))?;
        if !self.sources.values.contains_key(&value) {
            self.sources.values.insert(value, ValueSource { name, record: self.record(name) });
            self.build.ir.set_name(value, &readable_name(name));
        }
        match self.scopes.last_mut().and_then(|scope| scope.values.insert(name, Some(value))) {
            Some(_) => Err(Diagnostic::error(format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    fn find(&self, name: &str) -> Option<Option<ValueId>> {
        self.scopes.iter().rev().find_map(|scope| scope.values.get(name).copied())
    }

    fn input(&self, name: &str) -> Outcome<Option<ValueId>> {
        let mut nodes = self.scopes.iter().flat_map(|scope| &scope.graph.node);
        match self.find(name) {
            _ if name.is_empty() => Ok(None),
            Some(None) => Err(Refusal::Blocked),
            Some(found) => Ok(found),
            None if nodes.any(|node| node.output.iter().any(|output| output == name)) => {
                invalid(format!("`{name}` is used before it is made: the graph has a cycle"))
            }
            None => invalid(format!("nothing defines its input `{name}`")),
        }
    }

    pub(super) fn read_node(
        &self,
        proto: &'a proto::Node,
        inputs: Vec<Option<ValueId>>,
    ) -> Outcome<Node<'a>> {
        let domain = canonical_domain(&proto.domain);
        let Some(&opset) = self.opsets.get(domain) else {
            return invalid(format!("the model names no opset for the domain `{domain}`"));
        };
        Ok(Node { proto, opset, inputs, read_tensor: self.read_tensor, lowered_type: None })
    }

    fn node(&mut self, proto: &'a proto::Node, inputs: Vec<Option<ValueId>>) -> Outcome<()> {
        let node = self.read_node(proto, inputs)?;
        let site = &mut self.build.site;
        site.placement = node.placement()?.or(site.placement);
        site.stem = readable_name(proto.output.first().unwrap_or(&proto.op_type));
        let results = match (canonical_domain(&proto.domain), proto.op_type.as_str()) {
            _ if is_control_flow(proto) => self.control_flow(&node)?,
            ("", "Identity") if node.flag(RENAME_ATTRIBUTE)? => vec![node.input(0)?],
            _ => return self.plain_node(&node),
        };
        named_results(proto, results)?
            .into_iter()
            .try_for_each(|(name, value)| Ok(self.define(name, value)?))
    }

    /// Translates a node. If it has no equivalent, or its rule has relied on an assumption, the node
    /// becomes one `opaque` op instead.
    fn plain_node(&mut self, node: &Node<'a>) -> Outcome<()> {
        let mark = self.build.mark();
        self.build.lacked.take();
        self.build.stays_in_line = false;
        let translation =
            self.translate(node).and_then(|results| named_results(node.proto, results));
        let (mut is_assumed, keeps_node) =
            (self.build.take_assumption(), take(&mut self.build.keeps_node));
        let has_assumed_input =
            node.inputs.iter().flatten().any(|&x| self.build.has_assumed_type(x));
        let results = match translation {
            Ok(mut results) if !is_assumed && !keeps_node => {
                self.call_instead(node, mark, &mut results)?;
                results
            }
            Ok(translated) => {
                let types = translated.iter().map(|&(_, value)| self.build.ty(value)).collect();
                self.build.undo(mark);
                let reason = match is_assumed {
                    true => "it relies on a size or a value that is only assumed",
                    false => "it must be exported as it is",
                };
                let attrs = opaque_attrs(node, reason)?;
                let reason = format!("{reason}, but `graph-run` can run it");
                let results = self.opaque(node, attrs, types, reason)?;
                for (&(_, result), (_, model)) in results.iter().zip(translated) {
                    self.build.assume_contents(result, model);
                }
                results
            }
            Err(Refusal::NoEquivalent(reason)) => {
                self.build.undo(mark);
                let (attrs, lacked) = (opaque_attrs(node, &reason)?, self.build.lacked.take());
                let inferred = self.inferred_types(node)?;
                is_assumed =
                    self.build.take_assumption() || has_assumed_input || inferred.is_none();
                let types = inferred.map_or_else(|| self.recorded_types(node, &reason), Ok);
                if let (Err(_), Some(value)) = (&types, lacked) {
                    self.suggest_binding(value);
                }
                self.opaque(node, attrs, types?, reason)?
            }
            Err(Refusal::Error(error)) if has_assumed_input => {
                let note =
                    "the type of an input is only assumed; a record of it in the file may be stale";
                return Err(error.with_note(None, note).into());
            }
            Err(refusal) => return Err(refusal),
        };
        let producer = results.first().and_then(|&(_, first)| self.build.ir.producer(first));
        if let Some(op) = self.build.ops_since(mark).find(|&op| producer.is_none_or(|it| it == op))
        {
            self.sources.nodes.insert(op, node.proto);
        }
        for (name, value) in results {
            if is_assumed {
                self.build.assume_type(value);
                self.assumes_types = true;
            }
            self.define(name, value)?;
        }
        Ok(())
    }

    fn translate(&mut self, node: &Node<'a>) -> Outcome<Vec<ValueId>> {
        match Self::rule(node)? {
            Some(entry) => import_node(entry, &mut self.build, node),
            None => Ok(vec![self.weights.constant_node(&mut self.build, node)?]),
        }
    }

    /// A `Constant` has none.
    pub(super) fn rule(node: &Node<'a>) -> Outcome<Option<&'static Entry>> {
        let (domain, op_type) = (canonical_domain(&node.proto.domain), &node.proto.op_type);
        match entry_named(op_type) {
            _ if !domain.is_empty() => no_equivalent(format!("it is of the domain `{domain}`")),
            _ if op_type == "Constant" => Ok(None),
            Some(entry) => Ok(check_opset(node, entry.schema.since).map(|()| Some(entry))?),
            None => no_equivalent("we have no such op"),
        }
    }

    /// Gives the outputs that have a name.
    fn opaque(
        &mut self,
        node: &Node<'a>,
        attrs: Attrs,
        types: Vec<Type>,
        reason: String,
    ) -> Outcome<Vec<(&'a str, ValueId)>> {
        let operands: Vec<ValueId> = node.inputs.iter().flatten().copied().collect();
        let new = NewOp::new(OpKind::Opaque, &operands).attrs(attrs).types(types);
        let op = self.build.insert(OpKind::Opaque, new)?;
        self.opaque_nodes.push((op, node.proto, reason));
        let names = node.proto.output.iter().map(String::as_str).filter(|name| !name.is_empty());
        Ok(names.zip(self.build.ir.results(op).iter().copied()).collect())
    }

    fn inferred_types(&self, node: &Node<'a>) -> Outcome<Option<Vec<Type>>> {
        let entry = entry_named(&node.proto.op_type)
            .filter(|_| canonical_domain(&node.proto.domain).is_empty());
        let types = match entry.map(|entry| entry.result_types(&self.build, node)) {
            None | Some(Err(Refusal::NoEquivalent(_))) => Vec::new(),
            Some(types) => types?,
        };
        let named = node.proto.output.iter().enumerate().filter(|(_, name)| !name.is_empty());
        Ok(named.map(|(index, _)| types.get(index).cloned()).collect())
    }

    /// The types that `--type` gives a node's results, or else the file.
    pub(super) fn recorded_types(&mut self, node: &Node<'a>, reason: &str) -> Outcome<Vec<Type>> {
        let (mut types, mut untyped, mut unbound) = (Vec::new(), Vec::new(), Vec::new());
        for name in node.proto.output.iter().filter(|name| !name.is_empty()) {
            match (self.sizes.given_type(name), self.record(name).filter(|it| is_complete(it))) {
                (Some(given), _) => types.push(given.clone()),
                (None, Some(record)) => types.push(self.sizes.ty(record, &mut unbound)?),
                (None, None) => untyped.push(name.clone()),
            }
        }
        let lack = match (untyped.first(), unbound.first()) {
            (None, None) => return Ok(types),
            (Some(name), _) => format!("the type of its result `{name}` is not in the file"),
            (_, Some(size)) => format!("the size `{size}` of its result is unbound"),
        };
        self.blockers.suggest(Remedy::Type, untyped);
        self.blockers.suggest(Remedy::Dim, unbound);
        invalid(format!("{reason}, so it must stay opaque, but {lack}"))
    }
}

/// `reason` is why the node is opaque.
pub(super) fn opaque_attrs(node: &Node<'_>, reason: &str) -> Result<Attrs, String> {
    opaque::attrs_of(node.proto, node.opset, node.read_tensor)
        .map_err(|why| format!("{reason}, and it cannot stay opaque: {why}"))
}

/// Refuses a node that is older than the form which we know.
pub(super) fn check_opset(node: &Node<'_>, since: i64) -> Result<(), Diagnostic> {
    if node.opset >= since {
        return Ok(());
    }
    let mut error = Diagnostic::error(format!("opset {} is too old for it", node.opset));
    error.help = (node.opset >= OLDEST_CONVERTIBLE_OPSET).then(|| {
        "convert the model with `onnx.version_converter.convert_version(model, 18)`".to_owned()
    });
    Err(error)
}

/// Pairs a node's outputs with the results of its rule, but for those that are left out.
fn named_results(node: &proto::Node, results: Vec<ValueId>) -> Outcome<Vec<(&str, ValueId)>> {
    if node.output.iter().skip(results.len()).any(|name| !name.is_empty()) {
        return invalid(format!("it can have only {}", count(results.len(), "output")));
    }
    let names = node.output.iter().map(String::as_str);
    Ok(names.zip(results).filter(|(name, _)| !name.is_empty()).collect())
}

pub(super) fn is_control_flow(node: &proto::Node) -> bool {
    canonical_domain(&node.domain).is_empty() && matches!(&*node.op_type, "If" | "Loop" | "Scan")
}
