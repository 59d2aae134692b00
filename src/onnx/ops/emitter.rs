//! Appends nodes and initializers, under names that are unique in the whole model.

use std::fmt::Display;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::schema::Schema;
use crate::dialect::AttrDef;
use crate::ir::{Attrs, Dense, ElemType, OpId, OpKind, Placement, Tensor, Type};
use crate::onnx::names::Names;
use crate::onnx::proto::{self, Attribute};
use crate::onnx::tensors::{data_type, signed, vector};
use crate::onnx::{IPU_ATTRIBUTE, STAGE_ATTRIBUTE};
use crate::tensor::Number;

/// A uniform tensor with more elements than this is made by a node, and not spelled out.
const MAX_REPEATS: usize = 1024;

/// The most indices that are spelled out where the opset has no `Range`.
const MAX_LISTED_INDICES: usize = 1 << 20;

/// A value of the model.
#[derive(Clone)]
pub(crate) struct Wire {
    pub name: Rc<str>,
    pub elem: ElemType,
}

impl Wire {
    pub fn new(name: &str, elem: ElemType) -> Self {
        Self { name: name.into(), elem }
    }
}

/// The error says why ONNX cannot express the op in hand.
pub(super) type Emitted = Result<Wire, String>;

/// A verified op, and its operands as the model has them.
pub(crate) struct Op<'a> {
    pub kind: OpKind,
    /// The ONNX op of its entry.
    pub op_type: &'static str,
    pub attrs: &'a Attrs,
    pub inputs: &'a [&'a Wire],
    pub types: &'a [&'a Type],
    /// The type of its first result.
    pub result: &'a Type,
}

impl Op<'_> {
    /// Its first operand.
    pub fn x(&self) -> &Wire {
        self.inputs[0]
    }

    /// One of its attributes, or the default of that.
    pub fn get<T>(&self, attr: AttrDef<T>) -> T {
        attr.read(self.attrs, self.types.first().copied())
    }
}

pub(crate) struct Initializer {
    /// All but the elements.
    pub header: proto::Tensor,
    pub payload: Payload,
}

pub(crate) enum Payload {
    Dense(Dense),
    /// A `file` constant, which has been seen to be readable.
    File(OpId),
    /// The header says where the elements are.
    External,
}

pub(crate) struct Emitter {
    pub opset: i64,
    /// Whether an opaque op holds the model to that opset.
    pub is_opset_pinned: bool,
    /// The newest opset that a node has needed beyond `opset`, and what for.
    pub shortfall: Option<(i64, String)>,
    /// Whether the program came from ONNX, so that its casts are ONNX's own.
    pub is_imported: bool,
    /// Whether nodes are named after their outputs, or else have no name.
    pub names_nodes: bool,
    /// Of the nodes to come.
    pub placement: Placement,
    /// What their outputs are named after.
    pub stem: String,
    /// The innermost graph that is being written.
    pub graph: proto::Graph,
    /// All belong to the outermost graph.
    pub initializers: Vec<Initializer>,
    literals: FxHashMap<Tensor, Wire>,
    pub names: Names,
    schema_of: fn(&str) -> Schema,
}

impl Emitter {
    pub fn new(opset: i64, schema_of: fn(&str) -> Schema) -> Self {
        Self {
            opset,
            is_opset_pinned: false,
            shortfall: None,
            is_imported: false,
            names_nodes: true,
            placement: Placement::NONE,
            stem: String::new(),
            graph: proto::Graph::default(),
            initializers: Vec::new(),
            literals: FxHashMap::default(),
            names: Names::default(),
            schema_of,
        }
    }

    /// Notes that the nodes to come are valid only from opset `version` on.
    pub fn need(&mut self, version: i64, what: impl Display) {
        if version > self.shortfall.as_ref().map_or(self.opset, |&(needed, _)| needed) {
            self.shortfall = Some((version, what.to_string()));
        }
    }

    pub fn node_of(
        op_type: &str,
        inputs: &[&Wire],
        output: Vec<String>,
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> proto::Node {
        proto::Node {
            op_type: op_type.to_owned(),
            input: inputs.iter().map(|wire| wire.name.to_string()).collect(),
            output,
            attribute: attributes.into_iter().collect(),
            ..proto::Node::default()
        }
    }

    /// Places a node and names it.
    pub fn push(&mut self, mut node: proto::Node) {
        let Placement { ipu, stage } = self.placement;
        for (name, number) in [(IPU_ATTRIBUTE, ipu), (STAGE_ATTRIBUTE, stage)] {
            node.attribute.extend(number.map(|number| Attribute::int(name, number.into())));
        }
        node.name = node.output.first().filter(|_| self.names_nodes).cloned().unwrap_or_default();
        self.graph.node.push(node);
    }

    /// A node with one output, of the element type of its first input.
    pub fn node(
        &mut self,
        op_type: &str,
        inputs: &[&Wire],
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> Wire {
        let elem = inputs.first().map_or(ElemType::F32, |first| first.elem);
        let [wire] = self.node_giving([elem], op_type, inputs, attributes);
        wire
    }

    /// A node with an output of each of these element types.
    pub fn node_giving<const N: usize>(
        &mut self,
        elems: [ElemType; N],
        op_type: &str,
        inputs: &[&Wire],
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> [Wire; N] {
        self.need((self.schema_of)(op_type).since, op_type);
        let base = format!("{}/{op_type}", self.stem);
        let wires = elems.map(|elem| Wire::new(&self.names.fresh(&base), elem));
        let names = wires.iter().map(|wire| wire.name.to_string()).collect();
        self.push(Self::node_of(op_type, inputs, names, attributes));
        wires
    }

    /// As [`Self::node`], with casts around the node if it cannot take the inputs as they are.
    pub fn compute(
        &mut self,
        op_type: &str,
        inputs: &[&Wire],
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> Emitted {
        let schema = (self.schema_of)(op_type);
        let first = usize::from(schema.fixed_input == Some(0));
        let widened = self.widen(op_type, inputs)?;
        let result = self.node(op_type, &widened.iter().collect::<Vec<_>>(), attributes);
        Ok(match schema.result {
            Some(elem) => Wire { elem, ..result },
            None => self.cast(&Wire { elem: widened[first].elem, ..result }, inputs[first].elem),
        })
    }

    /// The inputs in the element type that a node can take them in.
    pub fn widen(&mut self, op_type: &str, inputs: &[&Wire]) -> Result<Vec<Wire>, String> {
        let schema = (self.schema_of)(op_type);
        let elem = inputs[usize::from(schema.fixed_input == Some(0))].elem;
        let since = if elem.is_float() { schema.floats_since } else { schema.integers_since };
        self.need(since, format_args!("{op_type} on {elem}"));
        let wide = schema.working_type(elem, self.opset);
        let wide = wide.ok_or_else(|| format!("it has no {op_type} on {elem}"))?;
        let widened = inputs.iter().enumerate().map(|(index, &input)| {
            self.cast(input, if schema.fixed_input == Some(index) { input.elem } else { wide })
        });
        Ok(widened.collect())
    }

    /// Gives a wire that no node uses yet another name, which is reserved. A wire that is not the
    /// output of a node from `first_new` on is copied.
    pub fn rename(&mut self, wire: &Wire, name: String, first_new: usize) -> Wire {
        let renamed = Wire::new(&name, wire.elem);
        let maker = self.graph.node[first_new..].iter_mut().rev().find_map(|node| {
            Some((node.output.iter().position(|output| **output == *wire.name)?, node))
        });
        match maker {
            Some((index, node)) => {
                if self.names_nodes && index == 0 {
                    node.name.clone_from(&name);
                }
                node.output[index] = name;
            }
            None => self.push(Self::node_of("Identity", &[wire], vec![name], [])),
        }
        renamed
    }

    /// A small tensor that a node needs as an input. Equal ones share an initializer.
    pub fn literal(&mut self, tensor: Tensor) -> Wire {
        if let Some(wire) = self.literals.get(&tensor) {
            return wire.clone();
        }
        let wire = self.store(Dense::new(tensor.clone()));
        self.literals.insert(tensor, wire.clone());
        wire
    }

    fn store(&mut self, dense: Dense) -> Wire {
        let header = proto::Tensor::header(&self.names.fresh("literal"), dense.ty());
        let wire = Wire::new(&header.name, dense.ty().elem());
        self.initializers.push(Initializer { header, payload: Payload::Dense(dense) });
        wire
    }

    pub fn scalar(&mut self, elem: ElemType, value: impl Number) -> Wire {
        self.literal(Tensor::scalar(elem, value))
    }

    pub fn ints(&mut self, entries: &[i64]) -> Wire {
        self.literal(vector(entries))
    }

    /// Whether a constant is better made by [`Self::filled`] than stored.
    pub fn is_large_splat(&self, dense: &Dense) -> bool {
        self.opset >= 9 && dense.is_splat() && dense.ty().element_count() > MAX_REPEATS
    }

    /// A tensor whose elements all have these bits.
    pub fn filled(&mut self, ty: &Type, bits: u64) -> Wire {
        if ty.element_count() <= MAX_REPEATS {
            return self.literal(Dense::splat(ty.clone(), bits).to_tensor());
        } else if self.opset < 9 {
            return self.store(Dense::splat(ty.clone(), bits));
        }
        // `ConstantOfShape` learned of `bf16` only in opset 20.
        let elem = if ty.elem() == ElemType::BF16 { ElemType::F32 } else { ty.elem() };
        let bits = if elem == ty.elem() { bits } else { bits << 16 };
        let one = Tensor::from_bits(Type::scalar(elem).stacked(1).expect("it is small"), [bits]);
        let value = Attribute::tensor("value", proto::Tensor::holding("", &one));
        let shape = self.ints(&signed(ty.shape()));
        let filled = Wire { elem, ..self.node("ConstantOfShape", &[&shape], [value]) };
        self.cast(&filled, ty.elem())
    }

    /// The `i64` numbers from 0 up to `length`.
    pub fn iota(&mut self, length: usize) -> Wire {
        if length <= if self.opset < 11 { MAX_LISTED_INDICES } else { MAX_REPEATS } {
            return self.ints(&(0..length as i64).collect::<Vec<_>>());
        }
        let bounds = [0, length as i128, 1].map(|bound| self.scalar(ElemType::I64, bound));
        self.node("Range", &bounds.each_ref(), [])
    }

    /// Adds no node where nothing changes.
    pub fn cast(&mut self, x: &Wire, elem: ElemType) -> Wire {
        if x.elem == elem {
            return x.clone();
        }
        Wire { elem, ..self.node("Cast", &[x], [Attribute::int("to", data_type(elem).into())]) }
    }

    /// No size may be 0, which ONNX reads as "keep this axis".
    pub fn reshape(&mut self, x: &Wire, shape: &[usize]) -> Wire {
        let shape = self.ints(&signed(shape));
        self.node("Reshape", &[x, &shape], [])
    }

    /// A value of one element, with rank 0.
    pub fn as_scalar(&mut self, x: &Wire, ty: &Type) -> Wire {
        if ty.rank() == 0 { x.clone() } else { self.reshape(x, &[]) }
    }
}
