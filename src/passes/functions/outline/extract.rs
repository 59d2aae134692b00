//! Makes a function of each repeat, and a call of each instance.
//!
//! Smaller repeats go first, so a model already holds its calls when it is copied. A call takes
//! over the very values that its ops defined: they keep their names, and no use has to change.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::interface::Interface;
use super::listing::Listing;
use crate::base::Table;
use crate::ir::{After, Attrs, AttrsId, FuncId, Module, OpHeader, OpId, OpKind, Placement, Point};
use crate::ir::{Storage, ValueId};
use crate::repeats::Repeat;
use crate::rewrite::{Rewriter, ValueMap};

pub(super) struct Extractor<'a, 'm> {
    module: &'a mut Rewriter<'m>,
    listing: &'a Listing,
    /// What now stands at each position: its op, a call, or nothing inside a call.
    standing: Vec<Option<OpId>>,
    /// For a value that went into a body, the result of its call that `after` names instead.
    heirs: Table<ValueId, Option<ValueId>>,
    /// How many functions have been named after each stem.
    namesakes: FxHashMap<String, usize>,
}

impl<'a, 'm> Extractor<'a, 'm> {
    pub fn new(module: &'a mut Rewriter<'m>, listing: &'a Listing) -> Self {
        let standing = listing.ops.iter().copied().map(Some).collect();
        Self { module, listing, standing, heirs: Table::default(), namesakes: FxHashMap::default() }
    }

    pub fn extract(&mut self, repeat: &Repeat, interface: &Interface) -> FuncId {
        let has_one_ipu = self.has_one_ipu(repeat.window(repeat.model));
        let function = self.function(repeat, interface, has_one_ipu);
        let callee = self.module.symbol(function);
        let plain = self.module.attrs_id_of(Attrs::new().with("callee", callee.clone()));
        for &start in &repeat.instances {
            let attrs = interface.notes.get(&start).map_or(plain, |notes| {
                self.module.attrs_id_of(notes.clone().with("callee", callee.clone()))
            });
            self.call(repeat.window(start), interface, attrs, has_one_ipu);
        }
        function
    }

    /// Gives what now stands at each position.
    pub fn finish(mut self) -> Vec<Option<OpId>> {
        self.module.constrained_ops().into_iter().for_each(|op| self.redirect_constraints(op));
        self.standing
    }

    fn has_one_ipu(&self, window: Range<u32>) -> bool {
        let (listing, (_, inherited)) = (self.listing, self.listing.surroundings(window.start));
        let ipu = |position| self.module.placement(listing.op(position)).or(inherited).ipu;
        listing.outermost(window.clone()).all(|position| ipu(position) == ipu(window.start))
    }

    fn outermost_ops(&self, window: Range<u32>) -> Vec<OpId> {
        self.listing
            .outermost(window)
            .filter_map(|position| self.standing[position as usize])
            .collect()
    }

    fn function(&mut self, repeat: &Repeat, interface: &Interface, has_one_ipu: bool) -> FuncId {
        let (listing, model) = (self.listing, repeat.model);
        let name = self.unused_name(stem(self.module, listing.ops_in(repeat.window(model))));
        let function = self.module.add_function(&name, true);
        let mut map = ValueMap::default();
        for slot in &interface.inputs {
            let outer = slot.operand(self.module, listing, model);
            map.insert(outer, self.module.add_argument_like(function, outer));
        }
        self.prepare_model(repeat.window(model));
        let (body, inherited) = (self.module.body(function), listing.surroundings(model).1);
        for op in self.outermost_ops(repeat.window(model)) {
            let copy = self.module.clone_op(op, Point::End(body), &mut map);
            self.detach(copy, if has_one_ipu { None } else { inherited.ipu });
        }
        let outputs = interface.outputs.iter().map(|slot| slot.result(self.module, listing, model));
        let returned: Vec<ValueId> = outputs.map(|value| map.get(value)).collect();
        self.module.set_operands(self.module.terminator(body), &returned);
        function
    }

    /// Puts the model's regions in the listed order, the only one known to suit every instance.
    fn prepare_model(&mut self, window: Range<u32>) {
        let (outer, _) = self.listing.surroundings(window.start);
        for position in window {
            let Some(op) = self.standing[position as usize] else { continue };
            self.redirect_constraints(op);
            let region = self.module.region_of(op);
            if region != outer && !self.module.kind(op).is_terminator() {
                self.module.move_op(op, Point::End(region));
            }
        }
    }

    /// Takes from a copied op what belongs to the call: stages, and constraints on ops outside.
    fn detach(&mut self, copy: OpId, inherited_ipu: Option<u16>) {
        let module = &mut *self.module;
        for op in module.walk_from(copy).collect::<Vec<_>>() {
            let ipu = module.placement(op).ipu.or(inherited_ipu.filter(|_| op == copy));
            module.set_placement(op, Placement { ipu, stage: None });
        }
        let is_inside =
            |each: &&After| module.defining_region(each.value) == module.region_of(copy);
        let inside: Vec<After> = module.after(copy).iter().filter(is_inside).copied().collect();
        module.set_after(copy, &inside);
    }

    fn call(
        &mut self,
        window: Range<u32>,
        interface: &Interface,
        attrs: AttrsId,
        has_one_ipu: bool,
    ) {
        let (listing, start) = (self.listing, window.start);
        let ops = self.outermost_ops(window.clone());
        ops.iter().for_each(|&op| self.redirect_constraints(op));
        let module = &mut *self.module;
        let constraints: Vec<After> =
            ops.iter().flat_map(|&op| module.after(op)).copied().collect();
        let operands: Vec<ValueId> =
            interface.inputs.iter().map(|slot| slot.operand(module, listing, start)).collect();
        let results: Vec<ValueId> =
            interface.outputs.iter().map(|slot| slot.result(module, listing, start)).collect();
        let first = module.header(listing.op(start));
        let placement =
            Placement { ipu: first.placement.ipu.filter(|_| has_one_ipu), ..first.placement };
        let header =
            OpHeader { kind: OpKind::Call, attrs, storage: Storage::Fresh, placement, ..first };
        let call = module.collapse(&ops, header, &operands, &results);

        for constraint in constraints {
            if module
                .producer(constraint.value)
                .is_some_and(|op| op != call && !module.is_erased(op))
            {
                module.add_after(call, constraint);
            }
        }
        if module.has_constraints() {
            let defined = ops.iter().flat_map(|&op| module.results(op));
            for &hidden in defined.filter(|&&value| module.producer(value) != Some(call)) {
                self.heirs[hidden] = results.first().copied();
            }
        }
        self.standing[start as usize..window.end as usize].fill(None);
        self.standing[start as usize] = Some(call);
    }

    fn redirect_constraints(&mut self, op: OpId) {
        if self.module.after(op).iter().all(|each| self.heirs[each.value].is_none()) {
            return;
        }
        let mut constraints = self.module.after(op).to_vec();
        for constraint in &mut constraints {
            while let Some(heir) = self.heirs[constraint.value] {
                constraint.value = heir;
            }
        }
        self.module.set_after(op, &constraints);
    }

    fn unused_name(&mut self, stem: String) -> String {
        let count = self.namesakes.entry(stem.clone()).or_default();
        loop {
            *count += 1;
            let name =
                if *count == 1 { format!("{stem}_body") } else { format!("{stem}_body_{count}") };
            if self.module.function_named(&name).is_none() {
                return name;
            }
        }
    }
}

/// The whole words that the names of all results start with, as `l0.attn`, or else the last name.
fn stem(module: &Module, ops: &[OpId]) -> String {
    let mut names = ops.iter().flat_map(|&op| module.results(op)).map(|&value| module.name(value));
    let Some(last) = names.next_back() else { return "outlined".to_owned() };
    let common = |name: &str| name.bytes().zip(last.bytes()).take_while(|(a, b)| a == b).count();
    let shared = &last[..names.map(common).min().unwrap_or(0)];
    let words =
        shared.rfind(['.', '_']).map(|end| &shared[..end]).filter(|words| !words.is_empty());
    let stem = words.unwrap_or(last);
    if stem.starts_with(|c: char| c.is_ascii_alphabetic()) { stem } else { "outlined" }.to_owned()
}
