//! Loops whose iterations overlap. Most are sound, and the rest have a hazard of some kind.
//!
//! Each variable, stream and carried value has a home stage, and a sound loop touches it only
//! there. What leaves that stage is a snapshot, which passes are tempted to remove.

use super::{Generator, Placing};
use crate::ir::{Attr, Attrs, ElemType, FuncId, OpKind, Placement, Point, Trips, Type, ValueId};
use crate::rewrite::NewOp;

/// The IPU of each stage, for loops that go out, and out and back.
const ROUTES: &[&[u16]] =
    &[&[0, 1], &[0, 1, 2], &[0, 1, 0], &[0, 1, 0], &[0, 1, 2, 1, 0], &[0, 0, 1, 0]];

/// Storage that outlives an iteration.
struct Shared {
    value: ValueId,
    home: usize,
    is_stale: bool,
}

impl Generator<'_, '_> {
    pub(super) fn staged_entry(&mut self, entry: FuncId) {
        let (route, ty) = (self.pick(ROUTES), Type::new(self.elem, &[2, 2]).expect("it is small"));
        let input = self.module.add_argument(entry, "x", ty.clone());
        let count = self.module.add_argument(entry, "n", Type::scalar(ElemType::I32));
        self.module.set_argument_attrs(count, Attrs::new().with("broadcast", Attr::Flag));
        let mut shared = Vec::new();
        for _ in 0..self.random.usize(..=2) {
            let (value, is_stale) =
                (self.module.add_argument(entry, "w", ty.clone()), self.chance(20));
            let flags = ["variable"].into_iter().chain(is_stale.then_some("stale"));
            self.module.set_argument_attrs(value, flags.map(|flag| (flag, Attr::Flag)).collect());
            shared.push(Shared { value, home: self.random.usize(..route.len()), is_stale });
        }
        // Only a loop's home stage may overwrite what its iterations share.
        self.is_read_only[input] = true;
        self.visible.push(input);
        self.enter_stage(route, 0);
        self.statements(2);
        if self.chance(15) {
            let outer = self.module.insert_loop(Point::End(self.region), Trips::Literal(2));
            let body = self.module.regions(outer)[0];
            self.inside(body, |this| this.pipelined_loop(route, &ty, count, &shared));
        } else {
            self.pipelined_loop(route, &ty, count, &shared);
        }
        self.enter_stage(route, route.len() - 1);
        self.statements(2);
        self.return_some(2);
    }

    fn enter_stage(&mut self, route: &[u16], stage: usize) {
        let placement = Placement { ipu: Some(route[stage]), stage: Some(stage as u16) };
        self.mix.placement = Placing::At(placement);
    }

    fn pipelined_loop(&mut self, route: &[u16], ty: &Type, count: ValueId, shared: &[Shared]) {
        const ROWS: usize = 6;
        let is_unsound = self.chance(25);
        let trips = match self.random.u32(..8) {
            0 => Trips::Value(count),
            _ => Trips::Literal(self.random.u64(..=ROWS as u64)),
        };
        let go = self.chance(15).then(|| self.scalar(ElemType::I1, 1));
        let initials: Vec<ValueId> =
            (0..self.random.usize(..=2)).map(|_| self.any_constant(ty.clone())).collect();
        self.visible.iter().for_each(|&value| self.is_read_only[value] = true);
        let op = self.module.insert_loop(Point::End(self.region), trips);
        let mut parts = self.module.edit_loop(op, |edit| {
            go.map(|go| edit.set_condition(go, go));
            initials.iter().for_each(|&initial| _ = edit.insert_carried(0, initial));
            edit.parts().clone()
        });
        let homes: Vec<usize> = initials.iter().map(|_| self.random.usize(..route.len())).collect();
        let (mut more, mut scans) = (None, Vec::new());
        self.inside(parts.body, |this| {
            // The arguments are for their own stages to use.
            this.visible.truncate(this.visible.len() - this.module.arguments(parts.body).len());
            for stage in 0..route.len() {
                this.enter_stage(route, stage);
                let strays = |this: &mut Self| is_unsound && this.chance(30);
                for each in shared {
                    let is_beside = route[stage] == route[each.home];
                    if stage == each.home || is_beside && strays(this) {
                        this.use_shared(each.value, true);
                    } else if is_beside && stage < each.home && each.is_stale {
                        this.use_shared(each.value, false);
                    }
                }
                if this.mix.effects && this.chance(50) {
                    let stream = if strays(this) { 0 } else { stage };
                    this.use_stream(&format!("s{stream}"), ty);
                }
                for (carried, &home) in parts.carried.iter_mut().zip(&homes) {
                    if stage == home || stage > home && strays(this) {
                        carried.yielded = this.combined(carried.yielded);
                    }
                }
                if go.is_some() && (stage == 0 || strays(this)) {
                    more = Some(this.next_condition(Trips::Unbounded, parts.index, 2));
                }
                this.stage_statements();
                scans.extend(this.value_where(|other| other == ty).filter(|_| this.chance(60)));
            }
        });
        let rows = self.module.constant_trips(op).map_or(ROWS, |trips| trips as usize);
        self.module.edit_loop(op, |edit| {
            go.zip(more).map(|(go, more)| edit.set_condition(go, more));
            for (position, carried) in parts.carried.iter().enumerate() {
                edit.replace_carried(position, carried.initial, carried.yielded);
            }
            scans.into_iter().for_each(|row| _ = edit.insert_scan(0, row, rows));
        });
        self.visible.extend(self.module.results(op));
        self.to_return.extend(self.module.results(op));
    }

    /// Some ops, of which those with side effects would mostly be hazards. Later stages only read
    /// what these make, since a write would have to be on the same IPU.
    fn stage_statements(&mut self) {
        let effects = std::mem::take(&mut self.mix.effects);
        self.statements(3);
        let value = self.any_value();
        self.combined(value);
        self.mix.effects = effects;
        self.visible.iter().for_each(|&value| self.is_read_only[value] = true);
    }

    /// A new value that depends on `value`, and on another like it.
    fn combined(&mut self, value: ValueId) -> ValueId {
        let ty = self.module.ty(value).clone();
        let kind = if ty.elem() == ElemType::I1 { OpKind::Or } else { OpKind::Add };
        let other = self.value_of_type(&ty);
        self.add(NewOp::new(kind, &[value, other])).map_or(value, |op| self.module.result(op))
    }

    /// Updates all of a variable or one of its rows, and leaves only a snapshot for later ops.
    fn use_shared(&mut self, variable: ValueId, may_write: bool) {
        let (visible, amount) =
            (self.visible.len(), self.value_of_type(&self.module.ty(variable).clone()));
        let writes_first = self.random.bool();
        self.is_read_only[variable] = false;
        if may_write && writes_first {
            self.overwrite(variable, Some(amount));
        }
        let copy = self.copy_of(variable).unwrap_or(variable);
        let snapshot = if self.random.bool() { self.hand_on(copy) } else { copy };
        if may_write && !writes_first {
            let row = self.random.i64(0..2);
            let part = NewOp::new(OpKind::Slice, &[variable]).attr("starts", Attr::ints([row, 0]));
            if let Some(part) = self.add(part.attr("ends", Attr::ints([row + 1, 2]))) {
                self.make_view(part);
                self.overwrite(self.module.result(part), None);
            }
        }
        self.visible.truncate(visible);
        self.visible.push(snapshot);
    }

    fn use_stream(&mut self, name: &str, ty: &Type) {
        let new = match self.random.bool() {
            true => NewOp::new(OpKind::HostLoad, &[]).types([ty.clone()]),
            false => NewOp::new(OpKind::HostStore, &[self.value_of_type(ty)]),
        };
        self.add(new.attr("stream", Attr::string(name)));
    }
}
