//! Goes on past a node that cannot be imported, to find the others, and what would help.

use rustc_hash::FxHashSet;

use super::Importer;
use super::graph::{Scope, is_control_flow, opaque_attrs};
use super::report::Remedy;
use crate::ir::{Def, OpKind, Owner, ValueId};
use crate::onnx::ops::{MAX_KNOWN_ELEMENTS, Refusal};
use crate::onnx::proto;

impl<'a> Importer<'a, '_, '_> {
    /// Looks at a node whose inputs have no types, for the faults that do not depend on them.
    pub(super) fn pass_over(&mut self, node: &'a proto::Node) {
        if is_control_flow(node) {
            let outside = self.blockers.len();
            for graph in node.attribute.iter().filter_map(|attribute| attribute.g.as_deref()) {
                self.scopes.push(Scope::new(graph));
                graph.node.iter().for_each(|inner| self.pass_over(inner));
                self.scopes.pop();
            }
            self.blockers.note_inside(outside, node);
            return self.blockers.add_unchecked(node);
        }
        let outcome = self.read_node(node, Vec::new()).and_then(|node| match Self::rule(&node) {
            Err(Refusal::NoEquivalent(reason)) => {
                opaque_attrs(&node, &reason)?;
                self.recorded_types(&node, &reason).map(drop)
            }
            rule => rule.map(drop),
        });
        match outcome {
            Ok(()) => self.blockers.add_unchecked(node),
            Err(why) => self.blockers.add(node, why.about(node)),
        }
    }

    /// Suggests `--bind` for the inputs that would make `value` known, if they alone decide it.
    pub(super) fn suggest_binding(&mut self, value: ValueId) {
        let inputs = self.deciding_inputs(value).unwrap_or_default();
        let names = inputs.iter().filter_map(|input| self.sources.values.get(input));
        self.blockers.suggest(Remedy::Bind, names.map(|source| source.name.to_owned()));
    }

    fn deciding_inputs(&self, value: ValueId) -> Option<Vec<ValueId>> {
        const MOST_VALUES: usize = 256;
        let ir = &*self.build.ir;
        let (mut inputs, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![value]);
        while let Some(value) = pending.pop() {
            if self.build.known(value).is_some() || !seen.insert(value) {
                continue;
            } else if seen.len() > MOST_VALUES || ir.ty(value).element_count() > MAX_KNOWN_ELEMENTS
            {
                return None;
            }
            match ir.def(value) {
                Def::Argument(body, _) if matches!(ir.owner(body), Owner::Function(_)) => {
                    inputs.push(value)
                }
                Def::Result(op, _)
                    if ir.kind(op) != OpKind::Constant
                        && ir.kind(op).def().is_foldable()
                        && !ir.cost(op).is_heavy =>
                {
                    pending.extend(ir.operands(op).iter().rev())
                }
                _ => return None,
            }
        }
        Some(inputs)
    }
}
