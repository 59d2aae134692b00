//! The nodes that none of our ops can stand for, and where their result types come from.

use super::node::{Node, Outcome, Refusal};
use super::{Importer, result_types};
use crate::base::Diagnostic;
use crate::ir::{OpKind, Type, ValueId};
use crate::onnx::{canonical_domain, opaque};
use crate::rewrite::NewOp;

const ADD_TYPES: &str = "add types with `onnx.shape_inference.infer_shapes_path(path, \
                         data_prop=True)`, or by hand to the graph's `value_info`";

/// It gives no example of `--dim`: such a size follows from the inputs, and 1 would be wrong.
const FIX_SIZES: &str = "write the sizes of the inputs into the model and infer its types again, \
                         or give the true size of each with `--dim NAME=SIZE`";

impl<'a> Importer<'a, '_, '_> {
    /// Gives a result for each output that has a name. `reason` is why the node is opaque.
    pub(super) fn opaque(&mut self, node: &Node<'a>, reason: &str) -> Outcome<Vec<ValueId>> {
        let attrs =
            opaque::attrs_of(node.proto, node.opset, |tensor| self.weights.elements(tensor))
                .map_err(|why| format!("{reason}, and it cannot stay opaque: {why}"))?;
        let types = match self.inferred_types(node)? {
            Some(types) => types,
            None => self.declared_types(node, reason)?,
        };
        let operands: Vec<ValueId> = node.inputs.iter().flatten().copied().collect();
        let new = NewOp::new(OpKind::Opaque, &operands).attrs(attrs).types(types);
        let op = self.build.insert(OpKind::Opaque, new)?;
        Ok(self.build.ir.results(op).to_vec())
    }

    fn inferred_types(&self, node: &Node<'a>) -> Outcome<Option<Vec<Type>>> {
        if !canonical_domain(&node.proto.domain).is_empty() {
            return Ok(None);
        }
        let types = match result_types::infer(&self.build, node) {
            Err(Refusal::NoEquivalent(_)) => return Ok(None),
            types => types?,
        };
        let named = node.proto.output.iter().enumerate().filter(|(_, name)| !name.is_empty());
        Ok(named.map(|(index, _)| types.get(index).cloned()).collect())
    }

    fn declared_types(&self, node: &Node<'a>, reason: &str) -> Result<Vec<Type>, Diagnostic> {
        let cause = format!("{reason}, so it must stay opaque");
        let declaration = |name: &String| {
            let message =
                format!("{cause}, but the type of its result `{name}` is not in the file");
            self.declaration(name).ok_or_else(|| Diagnostic::error(message).with_help(ADD_TYPES))
        };
        let names = node.proto.output.iter().filter(|name| !name.is_empty());
        let declarations = names.map(declaration).collect::<Result<Vec<_>, _>>()?;
        self.sizes.types(&declarations).map_err(|mut error| {
            error.help = error.help.map(|_| FIX_SIZES.to_owned());
            error.with_note(None, cause)
        })
    }
}
