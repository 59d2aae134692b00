//! Replaces each call of one of the model's own functions by a copy of that function's nodes.
//!
//! A function has no types, and its attributes may differ from call to call, so it cannot become
//! one of ours. The `outline` pass can find the repeats again.

use std::mem::take;

use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Diagnostic, count};
use crate::onnx::names::Names;
use crate::onnx::proto::{Attribute, Function, Graph, Node};
use crate::onnx::{IPU_ATTRIBUTE, STAGE_ATTRIBUTE, canonical_domain};

/// Of calls and graphs together.
const MAX_NESTING: usize = 64;

/// A few functions that each call the next twice would otherwise fill any memory.
const MAX_COPIED_BYTES: usize = 1 << 30;
/// What a node takes in memory beyond its encoded size, roughly.
const NODE_BYTES: usize = 1024;

/// Gives the names that it has made up for the values inside functions.
pub(super) fn expand_calls(
    graph: &mut Graph,
    functions: &[Function],
) -> Result<FxHashSet<String>, Diagnostic> {
    if functions.is_empty() {
        return Ok(FxHashSet::default());
    }
    let by_id = functions.iter().map(|function| {
        ((canonical_domain(&function.domain), &*function.name, &*function.overload), function)
    });
    let mut expander = Expander {
        functions: by_id.collect(),
        names: Names::default(),
        made_up: FxHashSet::default(),
        copied_bytes: 0,
    };
    for graph in graph.with_subgraphs() {
        let recorded = graph.value_info.iter().chain(&graph.output).map(|value| &value.name);
        let read = graph.node.iter().flat_map(|node| &node.input);
        graph
            .defined_names()
            .chain(recorded)
            .chain(read)
            .for_each(|name| expander.names.reserve(name));
    }
    expander.append(take(&mut graph.node), graph, 0)?;
    Ok(expander.made_up)
}

struct Expander<'f> {
    /// By domain, name and overload.
    functions: FxHashMap<(&'f str, &'f str, &'f str), &'f Function>,
    names: Names,
    made_up: FxHashSet<String>,
    copied_bytes: usize,
}

impl Expander<'_> {
    /// Adds nodes to a graph, with the calls among them and inside them expanded.
    fn append(&mut self, nodes: Vec<Node>, to: &mut Graph, depth: usize) -> Result<(), Diagnostic> {
        for mut node in nodes {
            let id = (canonical_domain(&node.domain), &*node.op_type, &*node.overload);
            let function = self.functions.get(&id).copied();
            let refusal = |why| Diagnostic::error(format!("cannot import {node}: {why}"));
            if depth > MAX_NESTING {
                let why = format!("a function calls itself, or calls nest over {MAX_NESTING} deep");
                return Err(refusal(why));
            } else if let Some(function) = function {
                let expansion = Expansion {
                    call: &node,
                    function,
                    renamed: FxHashMap::default(),
                    names: &mut self.names,
                    made_up: &mut self.made_up,
                    copied_bytes: &mut self.copied_bytes,
                };
                let mut body = expansion.body().map_err(refusal)?;
                to.value_info.append(&mut body.value_info);
                self.append(body.node, to, depth + 1)?;
            } else {
                for inner in node.graphs_mut() {
                    self.append(take(&mut inner.node), inner, depth + 1)?;
                }
                to.node.push(node);
            }
        }
        Ok(())
    }
}

/// The copying of a function for one call.
struct Expansion<'a> {
    call: &'a Node,
    function: &'a Function,
    /// What the caller's graph calls each value that is in scope.
    renamed: FxHashMap<String, String>,
    names: &'a mut Names,
    made_up: &'a mut FxHashSet<String>,
    copied_bytes: &'a mut usize,
}

impl Expansion<'_> {
    /// The nodes that stand for the call, and the types that the function declares for them.
    fn body(mut self) -> Result<Graph, String> {
        let (call, function) = (self.call, self.function);
        self.spend(function.encoded_len())?;
        let (node, value_info) = (function.node.clone(), function.value_info.clone());
        let mut body = Graph { node, value_info, ..Graph::default() };
        let copies = self.bind()?;
        self.adapt_graph(&mut body)?;
        body.node.extend(copies);
        // The node that stands for the call takes its metadata, unless it has its own.
        let is_result =
            |node: &&mut Node| node.output.iter().any(|name| call.output.first() == Some(name));
        if let Some(node) = body.node.iter_mut().find(is_result) {
            if node.name.is_empty() {
                node.name.clone_from(&call.name);
            }
            if node.doc_string.is_empty() && node.metadata_props.is_empty() {
                (node.doc_string, node.metadata_props) =
                    (call.doc_string.clone(), call.metadata_props.clone());
            }
        }
        for name in [IPU_ATTRIBUTE, STAGE_ATTRIBUTE] {
            for node in body.node.iter_mut().filter(|node| named(&node.attribute, name).is_none()) {
                node.attribute.extend(named(&call.attribute, name).cloned());
            }
        }
        Ok(body)
    }

    /// Gives the function's inputs and outputs the names of the call's. An output that has a name
    /// already, as when it is also an input, needs one of the nodes returned.
    fn bind(&mut self) -> Result<Vec<Node>, String> {
        let (call, function) = (self.call, self.function);
        for (what, actual, formal) in
            [("input", &call.input, &function.input), ("output", &call.output, &function.output)]
        {
            if actual.len() > formal.len() {
                return Err(format!("its function has only {}", count(formal.len(), what)));
            }
        }
        for (index, formal) in function.input.iter().enumerate() {
            self.renamed.insert(formal.clone(), call.input.get(index).cloned().unwrap_or_default());
        }
        let mut copies = Vec::new();
        let outputs = function.output.iter().zip(&call.output);
        for (formal, actual) in outputs.filter(|(_, actual)| !actual.is_empty()) {
            if let Some(source) = self.renamed.get(formal) {
                let (input, output) = (vec![source.clone()], vec![actual.clone()]);
                copies.push(Node { op_type: "Identity".into(), input, output, ..Node::default() });
            } else {
                self.renamed.insert(formal.clone(), actual.clone());
            }
        }
        Ok(copies)
    }

    /// The names that it defines hide those of the function, and stand for other values.
    fn adapt_subgraph(&mut self, graph: &mut Graph) -> Result<(), String> {
        let hidden: Vec<_> =
            graph.defined_names().map(|name| (name.clone(), self.renamed.remove(name))).collect();
        self.adapt_graph(graph)?;
        for (name, outer) in hidden.into_iter().rev() {
            match outer {
                Some(outer) => self.renamed.insert(name, outer),
                None => self.renamed.remove(&name),
            };
        }
        Ok(())
    }

    fn adapt_graph(&mut self, graph: &mut Graph) -> Result<(), String> {
        let values = graph.input.iter_mut().chain(&mut graph.output).chain(&mut graph.value_info);
        let weights = graph.initializer.iter_mut().map(|tensor| &mut tensor.name);
        values.map(|value| &mut value.name).chain(weights).try_for_each(|x| self.rename(x))?;
        graph.node.iter_mut().try_for_each(|node| self.adapt_node(node))
    }

    fn adapt_node(&mut self, node: &mut Node) -> Result<(), String> {
        if !node.name.is_empty() {
            node.name = self.qualified(&node.name);
        }
        self.spend(NODE_BYTES + node.name.len())?;
        node.input.iter_mut().chain(&mut node.output).try_for_each(|name| self.rename(name))?;
        for mut attribute in take(&mut node.attribute) {
            if attribute.ref_attr_name.is_empty() {
                attribute.g.iter_mut().try_for_each(|inner| self.adapt_subgraph(inner))?;
                node.attribute.push(attribute);
            } else if let Some(value) = self.argument(&attribute.ref_attr_name)? {
                node.attribute.push(Attribute { name: attribute.name, ..value });
            }
        }
        Ok(())
    }

    /// The call's value for one of the function's attributes, or else its default.
    fn argument(&mut self, name: &str) -> Result<Option<Attribute>, String> {
        let given = named(&self.call.attribute, name);
        let Some(value) = given.or_else(|| named(&self.function.attribute_proto, name)) else {
            return Ok(None);
        };
        if value.g.is_some() || !value.graphs.is_empty() {
            return Err(format!("a function cannot take a graph, as it does in `{name}`"));
        }
        self.spend(value.encoded_len())?;
        Ok(Some(value.clone()))
    }

    /// The empty name, which marks an absent value, stays.
    fn rename(&mut self, name: &mut String) -> Result<(), String> {
        if let Some(new) = self.renamed.get(name) {
            name.clone_from(new);
        } else if !name.is_empty() {
            let new = self.names.fresh(&self.qualified(name));
            self.made_up.insert(new.clone());
            self.renamed.insert(std::mem::replace(name, new.clone()), new);
        }
        self.spend(name.len())
    }

    fn qualified(&self, name: &str) -> String {
        let call = if self.call.name.is_empty() { &self.call.op_type } else { &self.call.name };
        format!("{call}/{}", name.trim_start_matches('/'))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        *self.copied_bytes += bytes;
        if *self.copied_bytes > MAX_COPIED_BYTES {
            return Err("expanding the model's functions would take more than 1 GiB".to_owned());
        }
        Ok(())
    }
}

fn named<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
    attributes.iter().find(|attribute| attribute.name == name)
}
