//! Keeps a program that passes `verify-alias` passing it through a rewrite.
//!
//! A rewrite can be right, and still leave a write and a read ordered by nothing but the text: it
//! may move the read, or drop a use that happened to lie between the two.

use crate::analysis::AliasAnalysis;
use crate::ir::After;
use crate::rewrite::Rewriter;

/// Runs `edit`, and adds an `after` wherever it has cut the path between a write and an access to
/// the same elements. A program that had an unordered pair already gets none.
///
/// It costs two alias analyses, but only in a module that has an in-place op.
pub(super) fn keeping_writes_ordered(
    module: &mut Rewriter<'_>,
    edit: impl FnOnce(&mut Rewriter<'_>),
) {
    let unordered = |module: &Rewriter<'_>| AliasAnalysis::new(module).possibly_unordered(module);
    let has_writes = module.has_writes();
    let was_ordered = has_writes && unordered(module).is_empty();
    edit(module);
    if was_ordered && module.has_changed() {
        module.settle_constraints();
        for pair in unordered(module) {
            module.add_after(pair.later, After { value: module.result(pair.earlier), tied: false });
        }
    }
}
