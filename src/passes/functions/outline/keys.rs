//! When two ops are equivalent, and what each is worth.

use rustc_hash::FxHashMap;

use crate::analysis::AttrClasses;
use crate::analysis::ReplicaEquality;
use crate::base::Id;
use crate::ir::{LoopForm, Module, OpId, OpKind, Storage, ValueId};

/// Worth is counted in tenths, so that ten light ops come to exactly 1.
pub(super) const UNITS_OF_WORTH: f64 = 10.0;
const HEAVY: u32 = 10_000;
const LIGHT: u32 = 1;

pub(super) fn worth(module: &Module, op: OpId) -> u32 {
    match module.kind(op) {
        // What a call runs is a nested body already.
        OpKind::Call | OpKind::Yield | OpKind::Return => 0,
        _ if module.cost(op).is_heavy => HEAVY,
        _ => LIGHT,
    }
}

/// Numbers ops so that equivalent ones get one number. The ops in their regions get their own.
pub(super) struct Keys<'a> {
    module: &'a Module,
    equality: &'a ReplicaEquality,
    keys: FxHashMap<Box<[u32]>, u32>,
    words: Vec<u32>,
    attr_classes: AttrClasses,
    forms: FxHashMap<LoopForm, u32>,
}

impl<'a> Keys<'a> {
    pub fn new(module: &'a Module, equality: &'a ReplicaEquality) -> Self {
        let (keys, words, attr_classes, forms) = Default::default();
        Self { module, equality, keys, words, attr_classes, forms }
    }

    /// `ipu` is the op's own, or else the one that it inherits.
    pub fn of(&mut self, op: OpId, ipu: Option<u16>) -> u32 {
        let module = self.module;
        let storage = match module.storage(op) {
            Storage::Fresh => 0,
            Storage::View => 1,
            Storage::InPlace(index) => 2 + u32::from(index),
        };
        let (attrs, operands) = (self.attr_classes.of(module, op), module.operands(op));
        self.words.clear();
        self.words.extend([
            module.kind(op).index() as u32,
            storage,
            attrs,
            word(ipu),
            operands.len() as u32,
        ]);
        for (index, &operand) in operands.iter().enumerate() {
            self.push_value(operand, self.equality.is_operand_equal(module, op, index));
        }
        if !module.regions(op).is_empty() {
            self.push_regions(op);
        }
        values_defined_by(module, op, |value| {
            self.push_value(value, self.equality.is_equal(value))
        });
        if let Some(&key) = self.keys.get(&self.words[..]) {
            return key;
        }
        let key = self.keys.len() as u32;
        self.keys.insert(self.words[..].into(), key);
        key
    }

    fn push_value(&mut self, value: ValueId, is_equal: bool) {
        self.words.push((self.module.type_id(value).index() as u32) << 1 | u32::from(is_equal));
    }

    /// What the tokens of its regions do not say: their form, and their constants.
    fn push_regions(&mut self, op: OpId) {
        let module = self.module;
        for &region in module.regions(op) {
            let unused = self.forms.len() as u32;
            self.words.push(*self.forms.entry(module.loop_form(region)).or_insert(unused));
            for constant in module.ops(region).filter(|&inner| is_free_constant(module, inner)) {
                let ipu = word(module.placement(constant).ipu);
                self.words.extend([self.attr_classes.of(module, constant), ipu]);
            }
            self.words.push(u32::MAX);
        }
    }
}

fn word(ipu: Option<u16>) -> u32 {
    ipu.map_or(0, |ipu| u32::from(ipu) + 1)
}

/// Whether it is a constant that can stand anywhere ahead of its uses.
pub(super) fn is_free_constant(module: &Module, op: OpId) -> bool {
    module.kind(op) == OpKind::Constant && module.after(op).is_empty()
}

/// What a token defines: its op's results, and the arguments and constants of its regions.
pub(super) fn values_defined_by(module: &Module, op: OpId, mut visit: impl FnMut(ValueId)) {
    module.results(op).iter().for_each(|&result| visit(result));
    for &region in module.regions(op) {
        module.arguments(region).iter().for_each(|&argument| visit(argument));
        let constants = module.ops(region).filter(|&inner| is_free_constant(module, inner));
        constants.for_each(|constant| visit(module.result(constant)));
    }
}
