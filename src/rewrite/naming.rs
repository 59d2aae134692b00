//! Makes names unique where they clash, and leaves all others alone.
//!
//! Two values clash when one is visible where the other is defined. The weak one is renamed, or
//! else the later, to a name that its function does not use at all. One sweep finds every clash.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::base::Table;
use crate::ir::{FuncId, Module, NameId, RegionId, ValueId};

pub(crate) fn legal_name(name: &str) -> Cow<'_, str> {
    let is_illegal = |c: char| !c.is_ascii_alphanumeric() && !"_.$-".contains(c);
    match name {
        "" => "_".into(),
        _ if name.contains(is_illegal) => name.replace(is_illegal, "_").into(),
        _ => name.into(),
    }
}

/// Also names the values that have no name, after their ops.
pub(crate) fn settle_names(module: &mut Module, is_weak: &Table<ValueId, bool>) {
    let mut used_in = Table::<NameId, Option<FuncId>>::default();
    let mut visible = Table::default();
    for function in module.functions().collect::<Vec<_>>() {
        let mut sweep = Sweep {
            module,
            is_weak,
            function,
            used_in: &mut used_in,
            visible: &mut visible,
            losers: Vec::new(),
        };
        sweep.region(module.body(function));
        let mut next_suffix = FxHashMap::<NameId, usize>::default();
        for value in sweep.losers {
            let kind = module.producer(value).map_or("i", |op| module.kind(op).name());
            let base = module.name_id(value).unwrap_or_else(|| module.intern_name(kind));
            let mut name = base;
            while used_in[name] == Some(function) {
                let suffix = next_suffix.entry(base).or_insert(0);
                *suffix += 1;
                name = module.intern_name(&format!("{}_{suffix}", module.name_text(base)));
            }
            used_in[name] = Some(function);
            module.raw_set_name(value, name);
        }
    }
}

struct Sweep<'a> {
    module: &'a Module,
    is_weak: &'a Table<ValueId, bool>,
    function: FuncId,
    used_in: &'a mut Table<NameId, Option<FuncId>>,
    visible: &'a mut Table<NameId, Option<ValueId>>,
    losers: Vec<ValueId>,
}

impl Sweep<'_> {
    fn region(&mut self, region: RegionId) {
        let module = self.module;
        let mut claimed = Vec::new();
        claimed.extend(module.arguments(region).iter().filter_map(|&value| self.define(value)));
        for op in module.ops(region) {
            module.regions(op).iter().for_each(|&inner| self.region(inner));
            claimed.extend(module.results(op).iter().filter_map(|&value| self.define(value)));
        }
        claimed.into_iter().for_each(|name| self.visible[name] = None);
    }

    /// Gives the name if the value gets to keep it.
    fn define(&mut self, value: ValueId) -> Option<NameId> {
        let Some(name) = self.module.name_id(value) else {
            self.losers.push(value);
            return None;
        };
        self.used_in[name] = Some(self.function);
        match self.visible[name] {
            Some(holder) if self.is_weak[holder] && !self.is_weak[value] => {
                self.losers.push(holder)
            }
            Some(_) => {
                self.losers.push(value);
                return None;
            }
            None => {}
        }
        self.visible[name] = Some(value);
        Some(name)
    }
}
