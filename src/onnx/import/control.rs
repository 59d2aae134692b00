//! `If`, `Loop` and `Scan`. Their graphs become regions, which use outer values directly.

use super::Importer;
use super::graph::check_opset;
use crate::base::count;
use crate::ir::{Attr, Dense, ElemType, OpId, OpKind, RegionId, Trips, Type, ValueId};
use crate::onnx::ops::{Node, Outcome, Refusal, Site, invalid, required, resolve_axis};
use crate::onnx::proto;
use crate::onnx::tensors::elem_type;

impl<'a> Importer<'a, '_, '_> {
    /// Gives the results of an `If`, a `Loop` or a `Scan`.
    pub(super) fn control_flow(&mut self, node: &Node<'a>) -> Outcome<Vec<ValueId>> {
        let (mark, was_resizing) = (self.build.mark(), self.is_resizing(node));
        let results = match node.proto.op_type.as_str() {
            "If" => self.branch(node)?,
            "Loop" => self.loop_(node)?,
            _ => self.scan(node)?,
        };
        if self.is_resizing(node) && !was_resizing {
            // Its body took the types of the carried values as certain, so it is read once more.
            self.build.undo(mark);
            return self.control_flow(node);
        }
        Ok(results)
    }

    fn is_resizing(&self, node: &Node<'a>) -> bool {
        self.resizing_loops.contains(&std::ptr::from_ref(node.proto))
    }

    /// Gives `value` an assumed type if any of its `sources` has one.
    fn inherit_assumption(&mut self, value: ValueId, sources: &[ValueId]) {
        if sources.iter().any(|&source| self.build.has_assumed_type(source)) {
            self.build.assume_type(value);
        }
    }

    /// Has `fill` add ops to a region, where they inherit their placement.
    fn inside<T>(
        &mut self,
        region: RegionId,
        fill: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let site =
            Site { stem: self.build.site.stem.clone(), ..Site::at_end(self.build.ir, region) };
        let outer = std::mem::replace(&mut self.build.site, site);
        let outcome = fill(self);
        self.build.site = outer;
        outcome
    }

    fn subgraph(&mut self, graph: &'a proto::Graph, inputs: &[ValueId]) -> Outcome<Vec<ValueId>> {
        if graph.input.len() != inputs.len() {
            let (has, needs) = (count(graph.input.len(), "input"), inputs.len());
            return invalid(format!("its graph has {has}, but needs {needs}"));
        }
        let names = graph.input.iter().map(|input| input.name.as_str());
        let inputs: Vec<_> = names.zip(inputs.iter().copied()).collect();
        self.graph(graph, &inputs).map_err(Refusal::Inner)?.ok_or(Refusal::Blocked)
    }

    /// With a known condition only one branch is read: the other often does not fit the shapes.
    fn branch(&mut self, node: &Node<'a>) -> Outcome<Vec<ValueId>> {
        let (condition, graphs) =
            (node.input(0)?, [node.graph("then_branch")?, node.graph("else_branch")?]);
        if let Some(truth) = self.truth(condition) {
            return self.subgraph(graphs[usize::from(!truth)], &[]);
        }
        let op = self.build.ir.insert_if(self.build.point(), condition);
        self.build.ir.set_placement(op, self.build.site.placement);
        self.sources.nodes.insert(op, node.proto);
        let mut read = |index: usize| {
            self.inside(self.build.ir.regions(op)[index], |this| this.subgraph(graphs[index], &[]))
        };
        let (first, second) = match read(0) {
            Err(malformed @ Refusal::Inner(_)) => return Err(malformed),
            first => (first, read(1)),
        };
        if first.is_ok() != second.is_ok() {
            self.suggest_binding(condition);
        }
        let (second, first) = (second?, first?);
        if first.len() != second.len() {
            return invalid("its branches differ in their number of outputs");
        }
        let pairs: Vec<[ValueId; 2]> = first.into_iter().zip(second).map(Into::into).collect();
        if let Some([a, b]) =
            pairs.iter().map(|pair| pair.map(|x| self.build.ty(x))).find(|[a, b]| a != b)
        {
            self.suggest_binding(condition);
            return invalid(format!(
                "one branch gives {a} and the other {b}, but types are static"
            ));
        }
        self.build.ir.set_branch_results(op, &pairs);
        let results = self.build.ir.results(op).to_vec();
        results
            .iter()
            .zip(&pairs)
            .for_each(|(&result, pair)| self.inherit_assumption(result, pair));
        Ok(results)
    }

    fn truth(&self, condition: ValueId) -> Option<bool> {
        self.build.known_number::<f64>(condition).map(|value| value != 0.0)
    }

    fn loop_(&mut self, node: &Node<'a>) -> Outcome<Vec<ValueId>> {
        let (graph, condition) = (node.graph("body")?, node.optional_input(1));
        let trips = match (node.optional_input(0), condition) {
            (_, Some(condition)) if self.truth(condition) == Some(false) => Trips::Literal(0),
            (None, _) => Trips::Unbounded,
            (Some(count), _) => match self.build.known_number::<i128>(count) {
                Some(count) if count <= i64::MAX.into() => Trips::Literal(count.max(0) as u64),
                _ => Trips::Value(count),
            },
        };
        let always = condition.is_none().then(|| self.build.scalar(ElemType::I1, 1)).transpose()?;
        let (op, body, index, carried) = self.open_loop(node, trips, &node.inputs_from(2)?);
        let outputs = self.inside(body, |this| {
            let [index_type, condition_type] = [(0, ElemType::I64), (1, ElemType::I1)]
                .map(|(at, elem)| declared_scalar(graph.input.get(at), elem));
            // The body runs only while its condition holds.
            let head = [
                this.build.convert(index, &index_type?)?,
                this.build.dense(Dense::splat(condition_type?, 1))?,
            ];
            this.subgraph(graph, &[&head[..], &carried].concat())
        })?;
        let (&next, outputs) = required("the body's condition", outputs.split_first())?;
        // The specification ignores the body's condition when the node has none, but ONNX Runtime
        // does not.
        let is_true = |test| self.truth(test) == Some(true);
        let is_always_next = is_true(next);
        let may_stop_early =
            trips != Trips::Literal(0) && !(condition.is_none_or(is_true) && is_always_next);
        if trips == Trips::Unbounded && condition.is_none() && !may_stop_early {
            return invalid("it has no count and no condition, so it never ends");
        } else if may_stop_early || trips == Trips::Unbounded {
            let first = condition.or(always).expect("a loop with no condition has been given one");
            self.build.ir.edit_loop(op, |edit| edit.set_condition(first, next));
        }
        let rows = match trips {
            Trips::Literal(rows) if !may_stop_early => Some(rows as usize),
            _ => None,
        };
        // Only scan outputs need their number of rows.
        if rows.is_none() && outputs.len() > carried.len() && is_always_next {
            node.inputs.iter().take(2).flatten().for_each(|&value| self.suggest_binding(value));
        }
        self.close_loop(node, op, outputs, rows)
    }

    /// Gives the loop, its body, its index and its carried values.
    fn open_loop(
        &mut self,
        node: &Node<'a>,
        trips: Trips,
        initial: &[ValueId],
    ) -> (OpId, RegionId, ValueId, Vec<ValueId>) {
        let op = self.build.ir.insert_loop(self.build.point(), trips);
        self.build.ir.set_placement(op, self.build.site.placement);
        self.sources.nodes.insert(op, node.proto);
        let (body, index, carried) = self.build.ir.edit_loop(op, |edit| {
            let carried =
                initial.iter().enumerate().map(|(at, &x)| edit.insert_carried(at, x).argument);
            let carried: Vec<ValueId> = carried.collect();
            (edit.parts().body, edit.parts().index, carried)
        });
        for (&argument, &first) in carried.iter().zip(initial) {
            if self.is_resizing(node) || self.build.has_assumed_type(first) {
                self.build.assume_type(argument);
            }
        }
        (op, body, index, carried)
    }

    /// Yields the carried values and then the scans, and gives the loop's results. `rows` is the
    /// number of iterations, if that is certain.
    fn close_loop(
        &mut self,
        node: &Node<'a>,
        op: OpId,
        outputs: &[ValueId],
        rows: Option<usize>,
    ) -> Outcome<Vec<ValueId>> {
        let carried = self.build.ir.edit_loop(op, |edit| edit.parts().carried.clone());
        let Some((next, scans)) = outputs.split_at_checked(carried.len()) else {
            return invalid("its body has fewer outputs than it carries values");
        };
        for (carried, &next) in carried.iter().zip(next) {
            let (name, before, after) = (
                self.build.ir.name(carried.argument),
                self.build.ty(carried.argument),
                self.build.ty(next),
            );
            if before != after {
                return invalid(format!(
                    "`{name}` changes from {before} to {after}, but types are static"
                ));
            } else if self.build.has_assumed_type(next)
                && !self.build.has_assumed_type(carried.argument)
            {
                self.resizing_loops.insert(node.proto);
            }
        }
        self.build.ir.edit_loop(op, |edit| {
            for (position, (carried, &next)) in carried.iter().zip(next).enumerate() {
                edit.replace_carried(position, carried.initial, next);
            }
            for (position, &row) in scans.iter().enumerate() {
                let unknown =
                    "the length of its scan outputs depends on data, but types are static";
                edit.insert_scan(position, row, rows.ok_or(unknown)?)?;
            }
            Ok::<_, String>(())
        })?;
        let results = self.build.ir.results(op).to_vec();
        let sources = carried.iter().map(|carried| &carried.argument).chain(scans);
        results
            .iter()
            .zip(sources)
            .for_each(|(&result, &source)| self.inherit_assumption(result, &[source]));
        Ok(results)
    }

    fn scan(&mut self, node: &Node<'a>) -> Outcome<Vec<ValueId>> {
        check_opset(node, 9)?;
        let (graph, inputs) = (node.graph("body")?, node.inputs_from(0)?);
        let scanned = usize::try_from(required("num_scan_inputs", node.int("num_scan_inputs")?)?);
        let Some(scanned) = scanned.ok().filter(|count| (1..=inputs.len()).contains(count)) else {
            return invalid("`num_scan_inputs` does not fit its inputs");
        };
        let (initial, sequences) = inputs.split_at(inputs.len() - scanned);
        if sequences.iter().any(|&sequence| self.build.has_assumed_type(sequence)) {
            return invalid(
                "the length of its scan inputs cannot be checked, but types are static",
            );
        }
        let mut sources = Vec::new();
        for (&sequence, (axis, backward)) in
            sequences.iter().zip(scan_layout(node, "input", scanned)?)
        {
            let axis = resolve_axis(axis, self.build.rank(sequence))?;
            sources.push((self.reverse_if(backward, sequence, axis)?, axis));
        }
        let length = |&(sequence, axis): &(ValueId, usize)| self.build.ty(sequence).shape()[axis];
        let rows = length(&sources[0]);
        if sources.iter().any(|source| length(source) != rows) {
            return invalid("its scan inputs differ in length");
        }
        let (op, body, index, mut arguments) =
            self.open_loop(node, Trips::Literal(rows as u64), initial);
        let outputs = self.inside(body, |this| {
            for (sequence, axis) in sources {
                let axis = [("axis", Attr::Int(axis as i64))];
                arguments.push(this.build.op_with(OpKind::Gather, &[sequence, index], axis)?);
            }
            this.subgraph(graph, &arguments)
        })?;
        let mut results = self.close_loop(node, op, &outputs, Some(rows))?;
        let layout = scan_layout(node, "output", results.len() - initial.len())?;
        for (result, (axis, backward)) in results[initial.len()..].iter_mut().zip(layout) {
            *result = self.reverse_if(backward, *result, 0)?;
            let mut perm: Vec<usize> = (1..self.build.rank(*result)).collect();
            perm.insert(resolve_axis(axis, perm.len() + 1)?, 0);
            if !perm.is_sorted() {
                *result = self.build.op_with(
                    OpKind::Transpose,
                    &[*result],
                    [("perm", Attr::sizes(&perm))],
                )?;
            }
        }
        Ok(results)
    }

    fn reverse_if(&mut self, backward: bool, x: ValueId, axis: usize) -> Outcome<ValueId> {
        if !backward {
            return Ok(x);
        }
        self.build.op_with(OpKind::Reverse, &[x], [("axes", Attr::sizes(&[axis]))])
    }
}

/// For each scan input or output, its axis and whether it runs backward.
fn scan_layout(node: &Node<'_>, side: &str, length: usize) -> Outcome<Vec<(i64, bool)>> {
    let list = |what| match node.ints(&format!("scan_{side}_{what}"))? {
        Some(list) if list.len() != length => {
            invalid(format!("`scan_{side}_{what}` needs {}", count(length, "entry")))
        }
        list => Ok(list.unwrap_or_else(|| vec![0; length])),
    };
    Ok(list("axes")?.into_iter().zip(list("directions")?.into_iter().map(|way| way != 0)).collect())
}

/// The type that a body gives its index or its condition: one element, of any rank.
fn declared_scalar(input: Option<&proto::ValueInfo>, default: ElemType) -> Result<Type, String> {
    let ty = input.and_then(proto::ValueInfo::tensor_type);
    let elem = ty.and_then(|ty| elem_type(ty.elem_type.into()).ok());
    let rank = ty.and_then(|ty| ty.shape.as_ref()).map_or(0, |shape| shape.dim.len());
    let elem = elem.filter(|elem| elem.is_integer() && default.is_integer()).unwrap_or(default);
    Type::new(elem, &vec![1; rank])
}
