//! Appends nodes and initializers, under names that are unique in the whole model.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::stream::{Initializer, Payload};
use crate::ir::{Dense, ElemType, Placement, Tensor, Type};
use crate::onnx::names::Names;
use crate::onnx::proto::{self, Attribute};
use crate::onnx::tensors::{data_type, signed, vector};
use crate::onnx::{IPU_ATTRIBUTE, STAGE_ATTRIBUTE};
use crate::tensor::Number;

/// A uniform tensor with more elements than this is made by a node, and not spelled out.
const MAX_REPEATS: usize = 1024;

/// A value of the model.
#[derive(Clone)]
pub(super) struct Wire {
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

pub(super) struct Emitter {
    pub opset: i64,
    /// Of the nodes to come.
    pub placement: Placement,
    /// What their outputs are named after.
    pub stem: String,
    /// The innermost graph that is being written.
    pub graph: proto::Graph,
    /// All belong to the outermost graph.
    initializers: Vec<Initializer>,
    literals: FxHashMap<Tensor, Wire>,
    pub names: Names,
}

impl Emitter {
    pub fn new(opset: i64) -> Self {
        let (placement, stem, graph, initializers, literals, names) = Default::default();
        Self { opset, placement, stem, graph, initializers, literals, names }
    }

    pub fn take_graph(&mut self) -> proto::Graph {
        std::mem::take(&mut self.graph)
    }

    pub fn into_initializers(self) -> Vec<Initializer> {
        self.initializers
    }

    /// Fails unless the model's opset is `version` or newer.
    pub fn need(&self, version: i64, what: &str) -> Result<(), String> {
        if self.opset >= version {
            return Ok(());
        }
        Err(format!("{what} needs opset {version}, but an opaque op needs opset {}", self.opset))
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

    /// Places a node, and names it after its first output.
    pub fn push(&mut self, mut node: proto::Node) {
        let Placement { ipu, stage } = self.placement;
        for (name, number) in [(IPU_ATTRIBUTE, ipu), (STAGE_ATTRIBUTE, stage)] {
            node.attribute.extend(number.map(|number| Attribute::int(name, number.into())));
        }
        node.name = node.output.first().cloned().unwrap_or_default();
        self.graph.node.push(node);
    }

    /// A node with one output, of the element type of its first input.
    pub fn node(
        &mut self,
        op_type: &str,
        inputs: &[&Wire],
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> Wire {
        let name = self.names.fresh(&format!("{}/{op_type}", self.stem));
        let wire = Wire::new(&name, inputs.first().map_or(ElemType::F32, |first| first.elem));
        self.push(Self::node_of(op_type, inputs, vec![name], attributes));
        wire
    }

    /// Gives a wire that no node uses yet another name, which is reserved. A wire that is not the
    /// output of a node from `first_new` on is copied.
    pub fn rename(&mut self, wire: &Wire, name: String, first_new: usize) -> Wire {
        let renamed = Wire::new(&name, wire.elem);
        match self.graph.node[first_new..].last_mut() {
            Some(node) if *node.output[0] == *wire.name => {
                (node.name, node.output) = (name.clone(), vec![name]);
            }
            _ => self.push(Self::node_of("Identity", &[wire], vec![name], [])),
        }
        renamed
    }

    pub fn initializer(&mut self, base: &str, ty: &Type, payload: Payload) -> Wire {
        let name = self.names.fresh(base);
        self.initializers.push(Initializer { header: proto::Tensor::header(&name, ty), payload });
        Wire::new(&name, ty.elem())
    }

    /// A small tensor that a node needs as an input. Equal ones share an initializer.
    pub fn literal(&mut self, tensor: Tensor) -> Wire {
        if let Some(wire) = self.literals.get(&tensor) {
            return wire.clone();
        }
        let wire =
            self.initializer("literal", tensor.ty(), Payload::Dense(Dense::new(tensor.clone())));
        self.literals.insert(tensor, wire.clone());
        wire
    }

    pub fn scalar(&mut self, elem: ElemType, value: impl Number) -> Wire {
        self.literal(Tensor::scalar(elem, value))
    }

    pub fn ints(&mut self, entries: &[i64]) -> Wire {
        self.literal(vector(entries))
    }

    /// Whether a constant is better made by [`Self::filled`] than stored.
    pub fn is_large_splat(dense: &Dense) -> bool {
        dense.is_splat() && dense.ty().element_count() > MAX_REPEATS
    }

    /// A tensor whose elements all have these bits.
    pub fn filled(&mut self, ty: &Type, bits: u64) -> Wire {
        if ty.element_count() <= MAX_REPEATS {
            return self.literal(Dense::splat(ty.clone(), bits).to_tensor());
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
    pub fn iota(&mut self, length: usize) -> Emitted {
        if length <= MAX_REPEATS {
            return Ok(self.ints(&(0..length as i64).collect::<Vec<_>>()));
        }
        self.need(11, "indexing a long axis")?;
        let bounds = [0, length as i128, 1].map(|bound| self.scalar(ElemType::I64, bound));
        Ok(self.node("Range", &bounds.each_ref(), []))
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
