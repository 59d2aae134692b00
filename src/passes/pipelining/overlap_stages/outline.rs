//! Moves each stage of a loop into a private function, with the ops that fill and read its stashes.

use rustc_hash::FxHashMap;

use super::plan::{Plan, SlotKind, Stage};
use super::storage::make_again;
use crate::dialect::indexing::{AXIS, GATHER_AXIS};
use crate::ir::{Attr, FuncId, OpKind, Placement, Point, Storage, ValueId};
use crate::rewrite::{NewOp, Rewriter, ValueMap};

/// How to call a stage. Its results are the new contents of its [outputs](Stage::outputs).
pub(super) struct StageFunction {
    pub callee: Attr,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Iteration,
    Shared(ValueId),
    Slot(usize),
}

/// Adds an empty function for each stage that does anything. `ordinal` counts the pipelined loops
/// of `host` from 1.
pub(super) fn declare(
    module: &mut Rewriter<'_>,
    plan: &Plan,
    host: FuncId,
    ordinal: usize,
) -> Vec<Option<FuncId>> {
    let prefix = match ordinal {
        1 => module.function_name(host).to_owned(),
        _ => format!("{}.loop{ordinal}", module.function_name(host)),
    };
    let declare = |stage: &Stage| {
        (!stage.ops.is_empty() || !stage.outputs.is_empty()).then(|| {
            let name = module.unused_function_name(&format!("{prefix}.stage{}", stage.number));
            module.add_function(&name, true)
        })
    };
    plan.stages.iter().map(declare).collect()
}

/// Empties the loop into the functions.
pub(super) fn fill(
    module: &mut Rewriter<'_>,
    plan: &Plan,
    functions: &[Option<FuncId>],
) -> Vec<Option<StageFunction>> {
    plan.hoisted.iter().for_each(|&op| module.move_op(op, Point::Before(plan.parts.op)));
    // A stage copies views from earlier ones, which must still have their operands.
    let stages = plan.stages.iter().zip(functions).rev();
    let fill = |(stage, &function): (_, &Option<FuncId>)| {
        let (operands, map, positions) = Default::default();
        Some(Outliner { module, plan, stage, function: function?, operands, map, positions }.run())
    };
    let mut filled: Vec<_> = stages.map(fill).collect();
    filled.reverse();
    filled
}

struct Outliner<'a, 'm> {
    module: &'a mut Rewriter<'m>,
    plan: &'a Plan,
    stage: &'a Stage,
    function: FuncId,
    operands: Vec<Operand>,
    /// What the function calls the values of the loop.
    map: ValueMap,
    /// This iteration's place in a stash of each size.
    positions: FxHashMap<usize, ValueId>,
}

impl Outliner<'_, '_> {
    fn run(mut self) -> StageFunction {
        let (plan, stage, body) = (self.plan, self.stage, self.module.body(self.function));
        let mut slots = stage.inputs.iter().map(|(_, slot)| slot).chain(&stage.outputs);
        let is_indexed = |&slot: &usize| {
            matches!(plan.slots[slot].kind, SlotKind::Stash { .. } | SlotKind::Rows { .. })
        };
        if stage.uses_index || slots.any(is_indexed) {
            self.add_argument(Operand::Iteration, plan.parts.index);
        }
        stage.shared.iter().for_each(|&value| self.add_argument(Operand::Shared(value), value));
        for &(value, slot) in &stage.inputs {
            match plan.slots[slot].kind {
                SlotKind::Stash { size } => self.read_stash(value, slot, size),
                _ => self.add_argument(Operand::Slot(slot), value),
            }
        }
        for &op in &stage.remade {
            make_again(self.module, op, Point::End(body), &mut self.map);
        }
        for &op in &stage.ops {
            self.module.move_op(op, Point::End(body));
            for inner in self.module.walk_from(op).collect::<Vec<_>>() {
                for index in 0..self.module.operands(inner).len() {
                    let local = self.map.get(self.module.operands(inner)[index]);
                    self.module.set_operand(inner, index, local);
                }
            }
        }
        let results: Vec<ValueId> = stage.outputs.iter().map(|&slot| self.output(slot)).collect();
        self.module.set_operands(self.module.terminator(body), &results);
        StageFunction { callee: self.module.symbol(self.function), operands: self.operands }
    }

    fn add_argument(&mut self, operand: Operand, value: ValueId) {
        self.operands.push(operand);
        self.map.insert(value, self.module.add_argument_like(self.function, value));
    }

    fn add_buffer(&mut self, slot: usize) -> ValueId {
        self.operands.push(Operand::Slot(slot));
        let slot = &self.plan.slots[slot];
        let ty = slot.ty(self.module).expect("the plan has checked it");
        self.module.add_argument(self.function, &slot.name(self.module), ty)
    }

    fn append(&mut self, new: NewOp, name: String) -> ValueId {
        let placement = Placement { ipu: self.stage.ipu, stage: None };
        let new = new.like(self.plan.parts.op).placement(placement).named(name);
        self.module.insert_value(Point::End(self.module.body(self.function)), new)
    }

    fn number(&mut self, number: usize, name: String) -> ValueId {
        let end = Point::End(self.module.body(self.function));
        self.module.insert_value(end, NewOp::index(number as i64).named(name))
    }

    fn position(&mut self, size: usize) -> ValueId {
        if let Some(&known) = self.positions.get(&size) {
            return known;
        }
        let operands =
            [self.map.get(self.plan.parts.index), self.number(size, format!("slots{size}"))];
        let name = format!("{}.mod{size}", self.module.name(self.plan.parts.index));
        let position = self.append(NewOp::new(OpKind::Mod, &operands), name);
        self.positions.insert(size, position);
        position
    }

    fn read_stash(&mut self, value: ValueId, slot: usize, size: usize) {
        let operands = [self.add_buffer(slot), self.position(size)];
        let read = NewOp::new(OpKind::Gather, &operands).attr(GATHER_AXIS.name(), Attr::Int(0));
        let local = self.append(read, self.module.name(value).to_owned());
        self.map.insert(value, local);
    }

    fn output(&mut self, index: usize) -> ValueId {
        let slot = &self.plan.slots[index];
        let (value, iteration) = (self.map.get(slot.value), self.map.get(self.plan.parts.index));
        match slot.kind {
            SlotKind::Stash { size } => {
                let position = self.position(size);
                self.store(index, position, value)
            }
            SlotKind::Rows { .. } => self.store(index, iteration, value),
            SlotKind::Started => {
                let one = self.number(1, "one".to_owned());
                self.append(NewOp::new(OpKind::Add, &[iteration, one]), slot.name(self.module))
            }
            _ if slot.needs_copy => {
                let name = format!("{}.copy", self.module.name(value));
                self.append(NewOp::new(OpKind::Identity, &[value]), name)
            }
            _ => value,
        }
    }

    /// Overwrites one row of a slot's buffer.
    fn store(&mut self, slot: usize, position: ValueId, value: ValueId) -> ValueId {
        let buffer = self.add_buffer(slot);
        // With no rows, a loop that runs at all is an error, and no update has a valid type.
        if self.module.ty(buffer).shape()[0] == 0 {
            return buffer;
        }
        let row = NewOp::one_row(self.module, value).storage(Storage::View);
        let row = self.append(row, format!("{}.row", self.module.name(value)));
        let update = NewOp::new(OpKind::DynamicUpdate, &[buffer, position, row])
            .attr(AXIS.name(), Attr::Int(0))
            .storage(Storage::InPlace(0));
        self.append(update, format!("{}.next", self.module.name(buffer)))
    }
}
