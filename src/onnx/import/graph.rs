//! The sweep over a graph: names and their scopes, and the choice of a rule for each node.

use rustc_hash::FxHashMap;

use super::builder::Site;
use super::node::{Node, Outcome, Refusal, invalid, no_equivalent};
use super::{Importer, constants, elementwise, network, rearranging, unknown_opset};
use crate::base::{Diagnostic, count};
use crate::ir::{OpKind, ValueId};
use crate::onnx::{canonical_domain, proto};
use crate::rewrite::legal_name;

/// What the names of one graph stand for.
pub(super) struct Scope<'a> {
    graph: &'a proto::Graph,
    values: FxHashMap<&'a str, ValueId>,
    /// Those whose types the graph gives.
    declared: FxHashMap<&'a str, &'a proto::ValueInfo>,
}

/// `/encoder/Add_output_0` becomes `encoder.Add`.
pub(super) fn readable_name(name: &str) -> String {
    let name = name.strip_suffix("_output_0").unwrap_or(name).trim_start_matches('/');
    let name = name.replace("::", ".").replace('/', ".");
    legal_name(&name).into_owned()
}

/// The oldest opset in which an op has rules that we know. A model that needs nothing newer than
/// opset 8 may say so, and most ops were the same then.
fn oldest_opset(op_type: &str) -> i64 {
    match op_type {
        "Scan" => 9,
        "Add" | "Sub" | "Mul" | "Div" | "Pow" | "And" | "Or" | "Xor" | "Equal" | "Less"
        | "Greater" | "Gemm" | "Dropout" | "BatchNormalization" => 7,
        "Cast" | "Reshape" | "Concat" | "Pad" | "Split" => 6,
        _ => 1,
    }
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
        let declared = graph.output.iter().chain(&graph.value_info);
        let declared = declared.filter(|value| {
            value.ty.as_ref().is_some_and(|ty| ty.tensor_type.iter().all(|t| t.shape.is_some()))
        });
        let declared = declared.map(|value| (value.name.as_str(), value)).collect();
        self.scopes.push(Scope { graph, values: FxHashMap::default(), declared });
        inputs.iter().try_for_each(|&(name, value)| self.define(name, value))?;
        for tensor in &graph.initializer {
            let value = self.weights.constant(&mut self.build, tensor);
            let value =
                value.map_err(|why| why.about(format!("the initializer `{}`", tensor.name)))?;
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

    /// The type that the innermost graph gives a name, if any.
    pub(super) fn declaration(&self, name: &str) -> Option<&'a proto::ValueInfo> {
        self.scopes.last()?.declared.get(name).copied()
    }

    fn define(&mut self, name: &'a str, value: ValueId) -> Result<(), Diagnostic> {
        self.build.name(value, &readable_name(name));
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
                invalid(format!(
                    "`{name}` is used before it is made: the graph has a cycle, or is not sorted"
                ))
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
        let node = Node { proto, opset, inputs };
        self.build.site = Site {
            region: outer.region,
            placement: node.placement()?.or(outer.placement),
            stem: readable_name(proto.output.first().unwrap_or(&proto.op_type)),
        };
        let translation = match domain {
            "" => self.standard_node(&node),
            _ => no_equivalent(format!("it is of the domain `{domain}`")),
        };
        let outputs: Vec<_> = match translation {
            Err(Refusal::NoEquivalent(reason)) => {
                let named = proto.output.iter().filter(|name| !name.is_empty());
                named.zip(self.opaque(&node, &reason)?).collect()
            }
            results => {
                let results = results?;
                if proto.output.iter().skip(results.len()).any(|name| !name.is_empty()) {
                    return invalid(format!("it can have only {}", count(results.len(), "output")));
                }
                proto.output.iter().zip(results).filter(|(name, _)| !name.is_empty()).collect()
            }
        };
        Ok(outputs.into_iter().try_for_each(|(name, value)| self.define(name, value))?)
    }

    fn standard_node(&mut self, node: &Node<'a>) -> Outcome<Vec<ValueId>> {
        let (op_type, build) = (node.proto.op_type.as_str(), &mut self.build);
        if node.opset < oldest_opset(op_type) {
            return Err(unknown_opset(format!("opset {} is too old for it", node.opset)).into());
        }
        let result = match op_type {
            "If" => return self.branch(node),
            "Loop" => return self.loop_(node),
            "Scan" => return self.scan(node),
            "Split" => return rearranging::split(build, node),
            "Dropout" => return network::dropout(build, node),
            "LayerNormalization" => return network::layer_norm(build, node),
            "Constant" => self.weights.constant_node(build, node),
            "ConstantOfShape" => self.weights.constant_of_shape(build, node),
            "Shape" => constants::shape(build, node),
            "Size" => constants::size(build, node),
            "Range" => constants::range(build, node),
            "Floor" | "Ceil" | "Mod" | "ReduceProd" | "ReduceMin" => {
                constants::fold_only(build, node)
            }
            "Reshape" => rearranging::reshape(build, node),
            "Flatten" => rearranging::flatten(build, node),
            "Squeeze" => rearranging::squeeze(build, node),
            "Unsqueeze" => rearranging::unsqueeze(build, node),
            "Transpose" => rearranging::transpose(build, node),
            "Expand" => rearranging::expand(build, node),
            "Concat" => rearranging::concat(build, node),
            "Gather" => rearranging::gather(build, node),
            "Slice" => rearranging::slice(build, node),
            "Pad" => rearranging::pad(build, node),
            "Gemm" => network::gemm(build, node),
            "Softmax" => network::softmax(build, node),
            "ReduceSum" => network::reduce(build, node, OpKind::ReduceSum, 13),
            "ReduceMean" => network::reduce(build, node, OpKind::ReduceMean, 18),
            "ReduceMax" => network::reduce(build, node, OpKind::ReduceMax, 18),
            "Conv" => network::conv(build, node),
            "MaxPool" => network::pool(build, node, OpKind::MaxPool),
            "AveragePool" => network::pool(build, node, OpKind::AveragePool),
            "BatchNormalization" => network::batch_norm(build, node),
            _ => elementwise::translate(build, node),
        };
        Ok(vec![result?])
    }
}

impl Refusal {
    /// The error for the user, which names the culprit.
    fn about(self, culprit: impl std::fmt::Display) -> Diagnostic {
        let error = match self {
            Self::Inner(error) => return error.with_note(None, format!("inside {culprit}")),
            Self::Error(error) => error,
            Self::NoEquivalent(reason) => Diagnostic::error(reason),
        };
        Diagnostic { message: format!("cannot import {culprit}: {}", error.message), ..error }
    }
}
