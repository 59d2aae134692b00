//! The sweep over a graph: names and their scopes, and the choice of a rule for each node.

use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};

use super::sources::ValueSource;
use super::{Importer, unknown_opset};
use crate::base::{Diagnostic, count};
use crate::ir::{Attrs, OpKind, Type, ValueId};
use crate::onnx::names::readable_name;
use crate::onnx::ops::{Node, Outcome, Refusal, Site, entry_named, invalid, no_equivalent};
use crate::onnx::{RENAME_ATTRIBUTE, canonical_domain, opaque, proto};
use crate::rewrite::NewOp;

const ADD_TYPES: &str = "add types with `onnx.shape_inference.infer_shapes_path(path, \
                         data_prop=True)`, or by hand to the graph's `value_info`";

/// It gives no example of `--dim`: such a size follows from the inputs, and 1 would be wrong.
const FIX_SIZES: &str = "write the sizes of the inputs into the model and infer its types again, \
                         or give the true size of each with `--dim NAME=SIZE`";

/// What the names of one graph stand for.
pub(super) struct Scope<'a> {
    graph: &'a proto::Graph,
    values: FxHashMap<&'a str, ValueId>,
    /// What the graph records of each value. A record that has a shape wins.
    records: FxHashMap<&'a str, &'a proto::ValueInfo>,
}

/// Whether a record gives a shape, or else says that the value is no tensor.
fn is_complete(record: &proto::ValueInfo) -> bool {
    record.ty.as_ref().is_some_and(|ty| ty.tensor_type.iter().all(|tensor| tensor.shape.is_some()))
}

impl<'a> Importer<'a, '_, '_> {
    /// Appends a graph's ops at the builder's site, and gives its outputs.
    pub(super) fn graph(
        &mut self,
        graph: &'a proto::Graph,
        inputs: &[(&'a str, ValueId)],
    ) -> Result<Vec<ValueId>, Diagnostic> {
        if !graph.sparse_initializer.is_empty() {
            return Err(Diagnostic::error("sparse initializers are not supported"));
        }
        let mut records: Vec<_> =
            graph.output.iter().chain(&graph.value_info).chain(&graph.input).collect();
        records.sort_by_key(|record| is_complete(record));
        let records = records.into_iter().map(|record| (record.name.as_str(), record)).collect();
        self.scopes.push(Scope { graph, values: FxHashMap::default(), records });
        inputs.iter().try_for_each(|&(name, value)| self.define(name, value))?;
        // The initializer of an input is its default.
        let inputs: FxHashSet<&str> = inputs.iter().map(|&(name, _)| name).collect();
        for tensor in graph.initializer.iter().filter(|tensor| !inputs.contains(&*tensor.name)) {
            let value = self.initializer(tensor)?;
            self.define(&tensor.name, value)?;
        }
        let outer = self.build.site.clone();
        for node in &graph.node {
            self.node(node, &outer).map_err(|why| why.about(node))?;
        }
        self.build.site = outer;
        let outputs = graph.output.iter().map(|output| {
            let missing = || format!("nothing defines the output `{}`", output.name);
            self.find(&output.name).ok_or_else(|| Diagnostic::error(missing()))
        });
        let outputs = outputs.collect();
        self.scopes.pop();
        outputs
    }

    pub(super) fn initializer(&mut self, tensor: &'a proto::Tensor) -> Result<ValueId, Diagnostic> {
        let value = self.weights.constant(&mut self.build, tensor);
        let value = value.map_err(|why| why.about(format!("the initializer `{}`", tensor.name)))?;
        self.sources.initializers.insert(value, tensor);
        Ok(value)
    }

    fn record(&self, name: &str) -> Option<&'a proto::ValueInfo> {
        self.scopes.last()?.records.get(name).copied()
    }

    /// A value that has several names keeps the first.
    fn define(&mut self, name: &'a str, value: ValueId) -> Result<(), Diagnostic> {
        if !self.sources.values.contains_key(&value) {
            self.sources.values.insert(value, ValueSource { name, record: self.record(name) });
            self.build.ir.set_name(value, &readable_name(name));
        }
        match self.scopes.last_mut().and_then(|scope| scope.values.insert(name, value)) {
            Some(_) => Err(Diagnostic::error(format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    fn find(&self, name: &str) -> Option<ValueId> {
        self.scopes.iter().rev().find_map(|scope| scope.values.get(name).copied())
    }

    fn input(&self, name: &str) -> Outcome<Option<ValueId>> {
        let mut nodes = self.scopes.iter().flat_map(|scope| &scope.graph.node);
        match self.find(name) {
            _ if name.is_empty() => Ok(None),
            found @ Some(_) => Ok(found),
            None if nodes.any(|node| node.output.iter().any(|output| output == name)) => {
                invalid(format!("`{name}` is used before it is made: the graph has a cycle"))
            }
            None => invalid(format!("nothing defines its input `{name}`")),
        }
    }

    fn node(&mut self, proto: &'a proto::Node, outer: &Site) -> Outcome<()> {
        let domain = canonical_domain(&proto.domain);
        let Some(&opset) = self.opsets.get(domain) else {
            return invalid(format!("the model names no opset for the domain `{domain}`"));
        };
        let inputs = proto.input.iter().map(|name| self.input(name)).collect::<Outcome<_>>()?;
        let read_tensor = self.read_tensor;
        let node = Node { proto, opset, inputs, read_tensor, lowered_type: None };
        self.build.site = Site {
            end: outer.end,
            placement: node.placement()?.or(outer.placement),
            stem: readable_name(proto.output.first().unwrap_or(&proto.op_type)),
        };
        let results = match (domain, proto.op_type.as_str()) {
            ("", "If" | "Loop" | "Scan") => self.control_flow(&node)?,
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
        let translation =
            self.translate(node).and_then(|results| named_results(node.proto, results));
        let (mut is_assumed, keeps_node) =
            (self.build.take_assumption(), take(&mut self.build.keeps_node));
        let has_assumed_input =
            node.inputs.iter().flatten().any(|&x| self.build.has_assumed_type(x));
        let results = match translation {
            Ok(results) if !is_assumed && !keeps_node => results,
            Ok(translated) => {
                let types = translated.iter().map(|&(_, value)| self.build.ty(value)).collect();
                self.build.undo(mark);
                let results =
                    self.opaque(node, opaque_attrs(node, "it must be exported as it is")?, types)?;
                for (&(_, result), (_, model)) in results.iter().zip(translated) {
                    self.build.assume_contents(result, model);
                }
                results
            }
            Err(Refusal::NoEquivalent(reason)) => {
                self.build.undo(mark);
                let attrs = opaque_attrs(node, &reason)?;
                let inferred = self.inferred_types(node)?;
                is_assumed =
                    self.build.take_assumption() || has_assumed_input || inferred.is_none();
                let types = inferred.map_or_else(|| self.recorded_types(node, &reason), Ok)?;
                self.opaque(node, attrs, types)?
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
        let (domain, op_type) = (canonical_domain(&node.proto.domain), &node.proto.op_type);
        match entry_named(op_type) {
            _ if !domain.is_empty() => no_equivalent(format!("it is of the domain `{domain}`")),
            _ if op_type == "Constant" => {
                Ok(vec![self.weights.constant_node(&mut self.build, node)?])
            }
            Some(entry) => {
                check_opset(node, entry.schema.since)?;
                entry.import(&mut self.build, node)
            }
            None => no_equivalent("we have no such op"),
        }
    }

    /// Gives the outputs that have a name.
    fn opaque(
        &mut self,
        node: &Node<'a>,
        attrs: Attrs,
        types: Vec<Type>,
    ) -> Outcome<Vec<(&'a str, ValueId)>> {
        let operands: Vec<ValueId> = node.inputs.iter().flatten().copied().collect();
        let new = NewOp::new(OpKind::Opaque, &operands).attrs(attrs).types(types);
        let op = self.build.insert(OpKind::Opaque, new)?;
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

    fn recorded_types(&self, node: &Node<'a>, reason: &str) -> Result<Vec<Type>, Diagnostic> {
        let cause = format!("{reason}, so it must stay opaque");
        let record = |name: &String| {
            let message =
                format!("{cause}, but the type of its result `{name}` is not in the file");
            self.record(name)
                .filter(|record| is_complete(record))
                .ok_or_else(|| Diagnostic::error(message).with_help(ADD_TYPES))
        };
        let names = node.proto.output.iter().filter(|name| !name.is_empty());
        let records = names.map(record).collect::<Result<Vec<_>, _>>()?;
        self.sizes.types(&records).map_err(|mut error| {
            error.help = error.help.map(|_| FIX_SIZES.to_owned());
            error.with_note(None, cause)
        })
    }
}

/// `reason` is why the node is opaque.
fn opaque_attrs(node: &Node<'_>, reason: &str) -> Result<Attrs, String> {
    opaque::attrs_of(node.proto, node.opset, node.read_tensor)
        .map_err(|why| format!("{reason}, and it cannot stay opaque: {why}"))
}

/// Refuses a node that is older than the form which we know.
pub(super) fn check_opset(node: &Node<'_>, since: i64) -> Result<(), Diagnostic> {
    if node.opset < since {
        return Err(unknown_opset(format!("opset {} is too old for it", node.opset)));
    }
    Ok(())
}

/// Pairs a node's outputs with the results of its rule, but for those that are left out.
fn named_results(node: &proto::Node, results: Vec<ValueId>) -> Outcome<Vec<(&str, ValueId)>> {
    if node.output.iter().skip(results.len()).any(|name| !name.is_empty()) {
        return invalid(format!("it can have only {}", count(results.len(), "output")));
    }
    let names = node.output.iter().map(String::as_str);
    Ok(names.zip(results).filter(|(name, _)| !name.is_empty()).collect())
}
