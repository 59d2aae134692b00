//! Moves ops that do the same in every iteration out of their loops.
//!
//! One walk keeps the stack of regions around the op in hand, and moves each op once, straight to
//! the outermost one that it can reach.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::analysis::{During, Effects, Hazards, Overwritten, Writes};
use crate::base::{Diagnostic, Table};
use crate::ir::{Module, OpId, OpKind, Placement, Point, RegionId, Trips, ValueId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("hoist-invariants", "Move pure, invariant ops out of loops", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
An op leaves as many loops as it can, but never an `if`. It keeps the placement that it had from
them. An op whose operands are all invariant still stays when it:

- has a side effect, overwrites an operand, or is a collective;
- reads or gives storage that the loop overwrites;
- is placed differently from the loop, or is a copy between IPUs;
- may fail, while the loop may not run at all.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>, %w: tensor<4xf32>) {
  %y = loop %i to 3 carry(%a = %x) {
    %gain = exp(%w)
    %next = mul(%a, %gain)
    yield %next
  }
  return %y
}";

/// A loop or a branch around the op in hand.
struct Level {
    op: OpId,
    placement: Placement,
    surely_runs: bool,
}

enum Obstacle {
    Impure,
    Overwritten(Overwritten),
    Placed,
    MayFail,
}

struct Walk {
    effects: Rc<Effects>,
    writes: Rc<Writes>,
    /// Whether an overlapped run may stop at a value that has not been made.
    has_hazards: bool,
    /// The region at depth `d` is inside `levels[..d]`.
    levels: Vec<Level>,
    /// The depth at which each value is defined.
    depths: Table<ValueId, u16>,
    /// The outer value behind each capture, and the depth of what that is in the end.
    captured: FxHashMap<ValueId, (ValueId, u16)>,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut walk = Walk {
        effects: context.analysis(module),
        writes: context.analysis(module),
        has_hazards: !context.analysis::<Hazards>(module).errors.is_empty(),
        levels: Vec::new(),
        depths: Table::default(),
        captured: FxHashMap::default(),
    };
    for function in module.functions().collect::<Vec<_>>() {
        walk.region(module, module.body(function), context);
    }
    Ok(())
}

impl Walk {
    fn region(&mut self, module: &mut Rewriter<'_>, region: RegionId, context: &mut Context<'_>) {
        let depth = self.levels.len();
        module.arguments(region).iter().for_each(|&argument| self.depths[argument] = depth as u16);
        let mut next = module.first_op(region);
        while let Some(op) = next {
            next = module.next_op(op);
            // Hoisting from its body may bundle its constraints, so they are read first.
            let held_at = module.after(op).iter().map(|each| self.origin_depth(each.value)).max();
            self.enter(module, op, context);
            let target = if depth == 0 || module.kind(op).is_terminator() {
                depth
            } else {
                self.target_depth(module, op, held_at.unwrap_or(0).into(), context)
            };
            if target < depth {
                self.hoist(module, op, target);
                context.count("ops hoisted", 1);
            }
            module.results(op).iter().for_each(|&result| self.depths[result] = target as u16);
        }
    }

    fn enter(&mut self, module: &mut Rewriter<'_>, op: OpId, context: &mut Context<'_>) {
        let parts = module.as_loop(op);
        for capture in parts.iter().flat_map(|parts| &parts.captures) {
            self.captured
                .insert(capture.argument, (capture.outer, self.origin_depth(capture.outer)));
        }
        let surely_runs = parts.is_some_and(|parts| {
            let has_trips = parts.trips == Trips::Unbounded
                || module.constant_trips(op).is_some_and(|trips| trips > 0);
            has_trips
                && parts
                    .condition
                    .is_none_or(|condition| module.constant_integer(condition.initial) == Some(1))
        });
        for index in 0..module.regions(op).len() {
            self.levels.push(Level { op, placement: self.placement_here(module, op), surely_runs });
            self.region(module, module.regions(op)[index], context);
            self.levels.pop();
        }
    }

    fn placement_here(&self, module: &Module, op: OpId) -> Placement {
        module.placement(op).or(self.levels.last().map_or(Placement::NONE, |level| level.placement))
    }

    fn origin_depth(&self, value: ValueId) -> u16 {
        self.captured.get(&value).map_or(self.depths[value], |&(_, depth)| depth)
    }

    /// The values from outside `op` that it or its regions use.
    fn inputs<'a>(&'a self, module: &'a Module, op: OpId) -> impl Iterator<Item = ValueId> {
        let operands = module.walk_from(op).flat_map(|inner| module.operands(inner)).copied();
        operands.filter(|&value| usize::from(self.depths[value]) <= self.levels.len())
    }

    /// The outermost depth that `op` can move to, down to `floor`.
    fn target_depth(
        &self,
        module: &Module,
        op: OpId,
        mut floor: usize,
        context: &mut Context<'_>,
    ) -> usize {
        let depth = self.levels.len();
        for value in self.inputs(module, op) {
            floor = floor.max(usize::from(self.origin_depth(value)));
            if floor == depth {
                return depth;
            }
        }
        let mut target = depth;
        while target > floor && module.kind(self.levels[target - 1].op) == OpKind::Loop {
            let level = &self.levels[target - 1];
            if let Err(obstacle) = self.may_leave(module, op, level) {
                if target == depth {
                    context.remark(|| obstacle.remark(module, op));
                }
                break;
            }
            target -= 1;
            // It takes over the loop's constraints, which hold it in the loop's region.
            if !module.after(level.op).is_empty() {
                break;
            }
        }
        target
    }

    fn may_leave(&self, module: &Module, op: OpId, level: &Level) -> Result<(), Obstacle> {
        let is_anywhere =
            module.kind(op) == OpKind::Constant && module.placement(op) == Placement::NONE;
        let may_stall = self.has_hazards && module.kind(op).has_body();
        if !self.effects.is_pure(module, op) || self.effects.has_collective(module, op) {
            return Err(Obstacle::Impure);
        } else if module.kind(op) == OpKind::IpuCopy
            || !is_anywhere && self.placement_here(module, op) != level.placement
        {
            return Err(Obstacle::Placed);
        } else if !level.surely_runs && (self.effects.may_fail(module, op) || may_stall) {
            return Err(Obstacle::MayFail);
        }
        if !self.writes.exist() {
            return Ok(());
        }
        let mut touched = self.inputs(module, op).chain(module.results(op).iter().copied());
        touched
            .try_for_each(|value| self.writes.check(module, value, During::Inside(level.op)))
            .map_err(Obstacle::Overwritten)
    }

    fn hoist(&mut self, module: &mut Rewriter<'_>, op: OpId, target: usize) {
        let (depth, outermost) = (self.levels.len(), self.levels[target].op);
        for inner in module.walk_from(op).collect::<Vec<_>>() {
            for index in 0..module.operands(inner).len() {
                let is_left_behind =
                    |value: ValueId| (target + 1..=depth).contains(&self.depths[value].into());
                let mut value = module.operands(inner)[index];
                while let Some(&(outer, _)) =
                    self.captured.get(&value).filter(|_| is_left_behind(value))
                {
                    value = outer;
                }
                module.set_operand(inner, index, value);
            }
        }
        module.inherit_placement(op, self.levels[depth - 1].placement);
        module.follow_like(op, outermost);
        module.move_op(op, Point::Before(outermost));
    }
}

impl Obstacle {
    fn remark(self, module: &Module, op: OpId) -> Diagnostic {
        let why = match self {
            Self::Overwritten(write) => return write.remark(module, op, "not hoisted"),
            Self::Impure => "it has a side effect, overwrites a value, or holds a collective",
            Self::Placed => "it is placed differently from the loop",
            Self::MayFail => "it may fail, and the loop may not run",
        };
        module.remark(op, format!("not hoisted: {why}"))
    }
}
