//! Replaces a transpose that undoes an earlier one with an identity or a reshape.
//!
//! One walk of the text notes, for each value, the path of identities and reshapes that leads back
//! to a transpose. So a long path costs the same however many transposes end it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::analysis::{During, Overwritten, Placements, Replacer, restores_order};
use crate::ir::{Attr, AttrsId, Module, OpId, OpKind, Placement, Storage, TypeId, ValueId};
use crate::passes::{Context, Pass};
use crate::{Budget, Diagnostic, NewOp, Rewriter, Table};

pub(crate) const PASS: Pass =
    Pass::new("transpose-to-identity", "Replace a transpose that undoes an earlier one", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
From each transpose, the pass walks back through identities and reshapes to an earlier one. If the
whole path leaves the elements in their first order, the later transpose becomes an `identity` of
the earlier one's operand, or a `reshape` if the shapes differ. It keeps its name, placement and
constraints, and ops left dead are erased. Any other op ends the walk, and so does the edge of a
region.

The pass declines when:

- the source, or a value on the path, may be overwritten between the two transposes;
- the result is a view of a copy on the path, and a later write could tell;
- the source is a `variable`, and the two transposes differ in `ipu` or `stage`;
- an identity on the path moves the value to another `ipu` or `stage`.

PopART allows one reshape, which may only insert axes of size 1, and rewrites in the first three
cases too.";

const EXAMPLE: &str = "\
func @main(%x: tensor<10x20xf32>) {
  %t = transpose(%x)
  %r = reshape(%t) {shape = [1, 20, 10]}
  %y = transpose(%r) {perm = [0, 2, 1]}
  return %y
}";

/// The way from a transpose to a value, through identities and reshapes of one region.
#[derive(Clone, Copy)]
struct Path {
    transpose: OpId,
    is_all_views: bool,
    /// The last copy on it that is ever overwritten. Its operand's path leads to the others.
    written_copy: Option<OpId>,
    /// An op on it that only forwards the value, but to another place.
    handover: Option<OpId>,
}

enum Obstacle {
    Overwritten(Overwritten),
    ObservableAlias(Overwritten),
    VariableElsewhere,
    Handover(OpId),
}

struct Walk {
    replacer: Replacer,
    paths: Table<ValueId, Option<Path>>,
    /// Absent when nothing is placed.
    placements: Option<Rc<Placements>>,
    /// By the operand's type and the attributes of each transpose.
    cancelling: FxHashMap<[(TypeId, AttrsId); 2], bool>,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    if !module.live_ops().any(|op| module.kind(op) == OpKind::Transpose) {
        return Ok(());
    }
    let mut walk = Walk {
        replacer: Replacer::new(module, context.analysis(module)),
        paths: Table::default(),
        placements: module.is_placed().then(|| context.analysis(module)),
        cancelling: FxHashMap::default(),
    };
    for op in module.walk_all().collect::<Vec<_>>() {
        if let Some(path) = walk.cancelled_by(module, op) {
            match walk.storage_of_replacement(module, path, op) {
                Ok(storage) => replace(module, path, op, storage, context),
                Err(obstacle) => context.remark(|| obstacle.remark(module, path, op)),
            }
        }
        walk.note(module, op);
    }
    Ok(())
}

impl Walk {
    fn path_into(&self, module: &Module, op: OpId) -> Option<Path> {
        self.paths[module.operands(op)[0]]
            .filter(|path| module.region_of(path.transpose) == module.region_of(op))
    }

    fn note(&mut self, module: &Module, op: OpId) {
        let path = match module.kind(op) {
            OpKind::Transpose => {
                Some(Path { transpose: op, is_all_views: true, written_copy: None, handover: None })
            }
            OpKind::Identity | OpKind::Reshape => self.path_into(module, op),
            _ => None,
        };
        let Some(mut path) = path else { return };
        if module.storage(op) != Storage::View {
            path.is_all_views = false;
            path.written_copy = self
                .replacer
                .check(module, module.result(op), During::Always)
                .err()
                .map(|_| op)
                .or(path.written_copy);
        }
        if path.handover.is_none() && op != path.transpose && self.hands_over(module, op) {
            path.handover = Some(op);
        }
        self.paths[module.result(op)] = Some(path);
    }

    /// The path that `op` ends, if it is a transpose that undoes the path's own.
    fn cancelled_by(&mut self, module: &Module, op: OpId) -> Option<Path> {
        let path = (module.kind(op) == OpKind::Transpose).then(|| self.path_into(module, op))??;
        let key = [path.transpose, op]
            .map(|op| (module.type_id(module.operands(op)[0]), module.attrs_id(op)));
        self.cancelling
            .entry(key)
            .or_insert_with(|| restores_order(module, &[path.transpose, op]))
            .then_some(path)
    }

    fn storage_of_replacement(
        &mut self,
        module: &Module,
        path: Path,
        later: OpId,
    ) -> Result<Storage, Obstacle> {
        let (source, result) = (module.operands(path.transpose)[0], module.result(later));
        let is_same_place =
            module.effective_placement(path.transpose) == module.effective_placement(later);
        if let Some(op) = path.handover {
            return Err(Obstacle::Handover(op));
        }
        let is_variable =
            self.placements.as_ref().is_some_and(|all| all.variable(source).is_some());
        if !is_same_place && is_variable {
            return Err(Obstacle::VariableElsewhere);
        }
        self.check_unwritten(module, path, later).map_err(Obstacle::Overwritten)?;
        if module.storage(later) == Storage::Fresh || path.is_all_views {
            return Ok(module.storage(later));
        }
        self.replacer
            .check(module, result, During::After(later))
            .map_err(Obstacle::ObservableAlias)?;
        let may_share = is_same_place && self.replacer.allow(module, result, source).is_ok();
        Ok(if may_share { Storage::View } else { Storage::Fresh })
    }

    fn check_unwritten(&self, module: &Module, path: Path, later: OpId) -> Result<(), Overwritten> {
        self.replacer.check(
            module,
            module.operands(path.transpose)[0],
            During::Between(path.transpose, later),
        )?;
        let before = |&copy: &OpId| {
            self.path_into(module, copy).filter(|_| copy != path.transpose)?.written_copy
        };
        for (count, copy) in std::iter::successors(path.written_copy, before).enumerate() {
            // An in-place identity is itself a write, so look from the start of the path.
            self.replacer.check(
                module,
                module.result(copy),
                During::Between(path.transpose, later),
            )?;
            if !Budget::SEARCH.covers(count) {
                return self.replacer.check(module, module.result(copy), During::Always);
            }
        }
        Ok(())
    }

    /// Whether an identity or a reshape changes nothing but the place of its operand.
    fn hands_over(&self, module: &Module, op: OpId) -> bool {
        module.placement(op) != Placement::NONE
            && module.type_id(module.operands(op)[0]) == module.type_id(module.result(op))
            && self.placements.as_ref().is_some_and(|all| all.moves_operand(module, op))
    }
}

/// Makes the transpose `op` read the source of the path, and erases the end of the path that is then
/// unused.
fn replace(
    module: &mut Rewriter<'_>,
    path: Path,
    op: OpId,
    storage: Storage,
    context: &mut Context<'_>,
) {
    let (source, mut tip) = (module.operands(path.transpose)[0], module.operands(op)[0]);
    let (ty, attrs) =
        (module.ty(module.result(op)), module.attrs(op).filtered(|name| name != "perm"));
    let new = if ty == module.ty(source) {
        NewOp::new(OpKind::Identity, &[source]).attrs(attrs)
    } else {
        NewOp::new(OpKind::Reshape, &[source]).attrs(attrs).attr("shape", Attr::sizes(ty.shape()))
    };
    module.redefine(op, new.storage(storage));
    context.count("transposes replaced", 1);
    let mut erased = 0;
    while let Some(dead) = module.producer(tip).filter(|_| tip != source && module.is_unused(tip)) {
        module.follow_like(op, dead);
        tip = module.operands(dead)[0];
        module.erase(dead);
        erased += 1;
    }
    context.count("dead ops erased", erased);
}

impl Obstacle {
    fn remark(self, module: &Module, path: Path, op: OpId) -> Diagnostic {
        const KEPT: &str = "this transpose undoes another, but stays";
        let (reason, other, role) = match self {
            Self::Overwritten(write) => return write.remark(module, op, KEPT),
            Self::ObservableAlias(write) => {
                return write.remark(module, op, &format!("{KEPT}, as it is a view of a copy"));
            }
            Self::VariableElsewhere => (
                "its source is a variable that is read in another place",
                path.transpose,
                "reads it",
            ),
            Self::Handover(other) => ("the value changes place on the way", other, "moves it"),
        };
        let note = format!("{} {role}", module.describe(other));
        module.remark(op, format!("{KEPT}: {reason}")).with_note(module.span(other), note)
    }
}
