//! The messages of `onnx.proto` that we read and write, declared by hand so that building needs no
//! `protoc`. Fields that are left out are skipped when decoding.
//!
//! A [`Bytes`] field is a window onto the decoded file, so weights are not copied. The decoder
//! stops at 100 levels of messages, which bounds every recursion over them.

use std::fmt;

use prost::Message;
use prost::bytes::Bytes;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(string, tag = "3")]
    pub producer_version: String,
    #[prost(string, tag = "4")]
    pub domain: String,
    #[prost(int64, tag = "5")]
    pub model_version: i64,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<Opset>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<Function>,
    #[prost(bytes = "vec", tag = "6")]
    pub doc_string: Vec<u8>,
    #[prost(message, repeated, tag = "14")]
    pub metadata_props: Vec<Property>,
}

impl Model {
    pub const GRAPH_TAG: u32 = 7;
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "4")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub output: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    pub node: Vec<Node>,
    #[prost(message, repeated, tag = "9")]
    pub opset_import: Vec<Opset>,
    #[prost(string, tag = "10")]
    pub domain: String,
    /// The attributes that have defaults.
    #[prost(message, repeated, tag = "11")]
    pub attribute_proto: Vec<Attribute>,
    #[prost(message, repeated, tag = "12")]
    pub value_info: Vec<ValueInfo>,
    #[prost(string, tag = "13")]
    pub overload: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "13")]
    pub value_info: Vec<ValueInfo>,
    #[prost(bytes = "bytes", repeated, tag = "15")]
    pub sparse_initializer: Vec<Bytes>,
    #[prost(bytes = "vec", tag = "10")]
    pub doc_string: Vec<u8>,
    #[prost(message, repeated, tag = "16")]
    pub metadata_props: Vec<Property>,
}

impl Graph {
    pub const INITIALIZER_TAG: u32 = 5;

    /// It and all the graphs inside it.
    pub fn with_subgraphs(&self) -> Vec<&Self> {
        let (mut all, mut done) = (vec![self], 0);
        while let Some(&graph) = all.get(done) {
            all.extend(graph.node.iter().flat_map(Node::graphs));
            done += 1;
        }
        all
    }

    /// The names that it defines itself, which hide those of the graphs around it.
    pub fn defined_names(&self) -> impl Iterator<Item = &String> {
        let inputs = self.input.iter().map(|input| &input.name);
        let initializers = self.initializer.iter().map(|tensor| &tensor.name);
        inputs.chain(initializers).chain(self.node.iter().flat_map(|node| &node.output))
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub output: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(string, tag = "8")]
    pub overload: String,
    #[prost(bytes = "vec", tag = "6")]
    pub doc_string: Vec<u8>,
    #[prost(message, repeated, tag = "9")]
    pub metadata_props: Vec<Property>,
}

impl Node {
    /// Its branches, or its body.
    pub fn graphs(&self) -> impl Iterator<Item = &Graph> {
        self.attribute.iter().filter_map(|attribute| attribute.g.as_deref())
    }

    pub fn graphs_mut(&mut self) -> impl Iterator<Item = &mut Graph> {
        self.attribute.iter_mut().filter_map(|attribute| attribute.g.as_deref_mut())
    }
}

/// ``the Relu node `name` ``, or by its first output if it has no name.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.output.first() {
            Some(output) if self.name.is_empty() => {
                write!(f, "the {} node that makes `{output}`", self.op_type)
            }
            _ => write!(f, "the {} node `{}`", self.op_type, self.name),
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, optional, tag = "2")]
    pub f: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    pub i: Option<i64>,
    #[prost(bytes = "vec", optional, tag = "4")]
    pub s: Option<Vec<u8>>,
    #[prost(message, optional, boxed, tag = "5")]
    pub t: Option<Box<Tensor>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub g: Option<Box<Graph>>,
    #[prost(float, repeated, packed = "false", tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, packed = "false", tag = "8")]
    pub ints: Vec<i64>,
    #[prost(bytes = "vec", repeated, tag = "9")]
    pub strings: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "10")]
    pub tensors: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub graphs: Vec<Graph>,
    #[prost(bytes = "vec", optional, tag = "14")]
    pub tp: Option<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "15")]
    pub type_protos: Vec<Vec<u8>>,
    #[prost(int32, tag = "20")]
    pub kind: i32,
    /// In a function, the attribute of the call that gives this one its value.
    #[prost(string, tag = "21")]
    pub ref_attr_name: String,
    #[prost(bytes = "vec", optional, tag = "22")]
    pub sparse_tensor: Option<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "23")]
    pub sparse_tensors: Vec<Vec<u8>>,
}

impl Attribute {
    pub const FLOAT: i32 = 1;
    pub const INT: i32 = 2;
    pub const STRING: i32 = 3;
    pub const TENSOR: i32 = 4;
    pub const GRAPH: i32 = 5;
    pub const FLOATS: i32 = 6;
    pub const INTS: i32 = 7;
    pub const STRINGS: i32 = 8;
    pub const TENSORS: i32 = 9;

    /// With no value yet.
    pub fn new(name: &str, kind: i32) -> Self {
        Self { name: name.to_owned(), kind, ..Self::default() }
    }

    pub fn float(name: &str, value: f32) -> Self {
        Self { f: Some(value), ..Self::new(name, Self::FLOAT) }
    }

    pub fn int(name: &str, value: i64) -> Self {
        Self { i: Some(value), ..Self::new(name, Self::INT) }
    }

    pub fn string(name: &str, value: &str) -> Self {
        Self { s: Some(value.into()), ..Self::new(name, Self::STRING) }
    }

    pub fn axis(axis: usize) -> Self {
        Self::int("axis", axis as i64)
    }

    pub fn ints(name: &str, values: impl IntoIterator<Item = i64>) -> Self {
        Self { ints: values.into_iter().collect(), ..Self::new(name, Self::INTS) }
    }

    pub fn tensor(name: &str, value: Tensor) -> Self {
        Self { t: Some(value.into()), ..Self::new(name, Self::TENSOR) }
    }

    pub fn graph(name: &str, value: Graph) -> Self {
        Self { g: Some(value.into()), ..Self::new(name, Self::GRAPH) }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(float, repeated, tag = "4")]
    pub float_data: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    pub int32_data: Vec<i32>,
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub string_data: Vec<Vec<u8>>,
    #[prost(int64, repeated, tag = "7")]
    pub int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", optional, tag = "9")]
    pub raw_data: Option<Bytes>,
    #[prost(double, repeated, tag = "10")]
    pub double_data: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    pub uint64_data: Vec<u64>,
    #[prost(message, repeated, tag = "13")]
    pub external_data: Vec<Entry>,
    #[prost(int32, tag = "14")]
    pub data_location: i32,
    #[prost(bytes = "vec", tag = "12")]
    pub doc_string: Vec<u8>,
    #[prost(message, repeated, tag = "16")]
    pub metadata_props: Vec<Property>,
}

impl Tensor {
    pub const RAW_DATA_TAG: u32 = 9;
    pub const EXTERNAL: i32 = 1;
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

/// An entry of `metadata_props`. Like a doc string, it need not be UTF-8.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Property {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub ty: Option<Type>,
    #[prost(bytes = "vec", tag = "3")]
    pub doc_string: Vec<u8>,
    #[prost(message, repeated, tag = "4")]
    pub metadata_props: Vec<Property>,
}

impl ValueInfo {
    /// Absent for a value with no type, and for a sequence, a map or an optional.
    pub fn tensor_type(&self) -> Option<&TensorType> {
        self.ty.as_ref()?.tensor_type.as_ref()
    }

    /// Empty for a value with no shape.
    pub fn dimensions(&self) -> &[Dimension] {
        self.tensor_type().and_then(|ty| ty.shape.as_ref()).map_or(&[], |shape| &shape.dim)
    }

    pub fn dimensions_mut(&mut self) -> &mut [Dimension] {
        let tensor_type = self.ty.as_mut().and_then(|ty| ty.tensor_type.as_mut());
        tensor_type.and_then(|ty| ty.shape.as_mut()).map_or(&mut [], |shape| &mut shape.dim)
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Type {
    #[prost(message, optional, tag = "1")]
    pub tensor_type: Option<TensorType>,
    #[prost(string, tag = "6")]
    pub denotation: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct TensorType {
    #[prost(int32, tag = "1")]
    pub elem_type: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub dim: Vec<Dimension>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub dim_value: Option<i64>,
    #[prost(string, tag = "2")]
    pub dim_param: String,
    #[prost(string, tag = "3")]
    pub denotation: String,
}
