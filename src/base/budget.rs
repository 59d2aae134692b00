//! Limits on work, which keep every pass near-linear on any input.
//!
//! Running out is never wrong, only cautious: an analysis gives a vaguer answer, or a pass leaves
//! something as it is or refuses. The manual's table of budgets is made from the list below.

/// Work that may still be done, counted in steps, ops or bytes.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    left: usize,
    per_op: usize,
}

/// What [`Budget::spend`] gives when too little is left.
#[derive(Clone, Copy, Debug)]
pub struct OutOfBudget;

macro_rules! budgets {
    ($($(#[doc = $doc:literal])+ $visibility:vis $name:ident = $left:expr, $per_op:expr;)*) => {
        impl Budget {
            $($(#[doc = $doc])+ $visibility const $name: Self = Self { left: $left, per_op: $per_op };)*

            /// Each budget's description, its fixed part and its part for each op.
            #[cfg(test)]
            pub(crate) const TABLE: &[(&str, usize, usize)] =
                &[$((concat!($($doc),+), $left, $per_op),)*];
        }
    };
}

budgets! {
    /// Steps that one analysis may take in all, to find paths between ops or accesses that overlap.
    /// After that, each search is limited by the next row.
    pub(crate) ALL_SEARCHES = 1 << 23, 8;
    /// Steps that one such search may always take. After that, it assumes the worst: that there is
    /// no path, or that all accesses to a buffer overlap.
    pub SEARCH = 128, 0;
    /// Steps that alias analysis takes to decide whether two strided views overlap. After that, it
    /// assumes that they do.
    pub(crate) OVERLAP = 10_000, 0;
    /// Strided pieces that alias analysis keeps for one view. Past that, it knows which elements
    /// the view has, but not their order.
    pub(crate) PIECES = 256, 0;
    /// Pieces that a view may have before it draws on the next row. Also the alternatives that are
    /// kept for the result of an `if`. Past that, the result may alias any element of any of them.
    pub(crate) FEW_PIECES = 8, 0;
    /// Pieces that all larger views may have together. Past that, the buffers behind such a view
    /// count as one buffer.
    pub(crate) ALL_PIECES = 1 << 21, 4;
    /// Pairs of a function's arguments that alias analysis compares. Past that, all the arguments
    /// may alias. Also the most conflicts that `verify-alias` reports.
    pub(crate) PAIRS = 1 << 16, 0;
    /// `after` constraints that may be added to keep the order when ops are erased. Past that, long
    /// lists of them go through an unused constant named `%order`, and lose `tied`.
    pub(crate) CONSTRAINTS = 1 << 18, 0;
    /// Ops that `inline` and `unroll-loops` may add. Past that, they decline. `overlap-stages` has
    /// the same budget for inlining calls and repeating views, and the search for hazards for looking
    /// through calls. Both give an error past it.
    pub GROWTH = 1_000_000, 8;
    /// Values that `contiguate-ipucopy` may add. More is an error.
    pub HOPS = 1 << 23, 0;
    /// Calls, operands and results that `overlap-stages` may write out for fills and flushes. Past
    /// that, it writes the fill and the flush as loops.
    pub(crate) FILL_AND_FLUSH = 1 << 23, 0;
    /// Bytes that `canonicalize` may read and make while folding, plus 16 times `max-fold-bytes`.
    /// After that, it folds no more.
    pub(crate) FOLDING = 256 << 20, 0;
    /// Sweeps that `canonicalize`, `simplify` or `rewrite` makes over the program. After that, the
    /// pass stops.
    pub(crate) SWEEPS = 8, 0;
    /// Applications of rules. Each op of the input that is rewritten refills the budget by its
    /// part, but never above the fixed part. Running out is an error that names the rules.
    pub(crate) REWRITES = 1 << 12, 32;
    /// Elements that are computed to test one rule. If that finds fewer than 200 instances of the
    /// rule, the test gets as much again, at most twice.
    pub(crate) RULE_TEST = 300_000, 0;
    /// Work for one run of a rule under test. It is an error if the types in a rule need more.
    pub(crate) RULE_RUN = 1 << 24, 0;
    /// Pairs of cuts that `auto-shard` compares at a time. Past that, it compares a sample of the
    /// cheapest cuts, and then looks closer around the best.
    pub(crate) CUTS = 1 << 21, 0;
    /// Ops in the largest program on which `auto-shard` checks a split by running `pipeline`. On a
    /// larger one it trusts its estimates, unless they come near a `memory` that `--target` gives.
    pub(crate) REVIEW = 1 << 16, 0;
    /// Ops that `auto-shard` may process over all its attempts to make a program fit, and to find
    /// how many IPUs it needs. After that, it takes larger steps and trusts its estimates.
    pub(crate) ATTEMPTS = 1 << 18, 0;
    /// Steps of `schedule`'s exact search, on stages of up to 64 ops. After that, it keeps the best
    /// order that it has found.
    pub(crate) ORDERS = 1 << 20, 0;
    /// Steps of `outline`'s search for repeats. After the fixed part, it settles for a good repeat
    /// in place of the best. After twice the whole budget, it stops.
    pub(crate) REPEATS = 1 << 21, 16;
    /// Ops in the largest program that `outline` searches twice: in an order of its own, and in the
    /// order of the text. A larger one gets only the first search.
    pub(crate) SECOND_ORDER = 1 << 16, 0;
    /// Work that `--verify-equivalence` spends to find inputs for one entry: the bytes that its
    /// runs allocate, plus 128 for each op that runs. An entry counts as large if one run takes an
    /// eighth of this.
    pub(crate) INPUT_SEARCH = 1 << 28, 0;
    /// Further runs that the search for inputs may make when the row above is spent, or on a large
    /// entry. After that, it reports what is unchecked.
    pub(crate) SPARE_RUNS = 64, 0;
    /// Work that the search for inputs spends on reaching a second trip of each loop, and both
    /// sides of ops such as `relu`. After that, it stops looking for those.
    pub(crate) OPTIONAL_INPUTS = 1 << 24, 0;
    /// Ops that `--verify-equivalence` runs for the micro-batches of a further input, once one input
    /// is compared, or 16 times that input's own run if that is more. Past that, it skips the input.
    pub(crate) MICRO_BATCHES = 100_000, 0;
    /// Ops that an overlapped run may add to a region by expanding its calls. More is an error.
    pub(crate) UNFOLDING = 2_000_000, 0;
}

impl Budget {
    pub(crate) const UNLIMITED: Self = Self::of(usize::MAX);

    pub(crate) const fn of(amount: usize) -> Self {
        Self { left: amount, per_op: 0 }
    }

    /// The budget for a module with this many ops.
    #[must_use]
    pub fn for_ops(self, ops: usize) -> Self {
        Self::of(self.left).plus(self.per_op.saturating_mul(ops))
    }

    /// A larger budget.
    #[must_use]
    pub fn plus(self, amount: usize) -> Self {
        Self { left: self.left.saturating_add(amount), ..self }
    }

    /// How much is left.
    pub const fn left(self) -> usize {
        self.left
    }

    /// Whether this much is left.
    pub fn covers(self, amount: usize) -> bool {
        amount <= self.left
    }

    /// Takes an amount, or nothing if less is left.
    #[inline]
    pub fn spend(&mut self, amount: usize) -> Result<(), OutOfBudget> {
        self.left = self.left.checked_sub(amount).ok_or(OutOfBudget)?;
        Ok(())
    }

    /// Adds the part that `full` has for one op, up to its fixed part.
    pub(crate) fn refill(&mut self, full: Self) {
        self.left = full.left.min(self.left + full.per_op);
    }

    /// Raises a shared budget to `least`, so that its next user can make a start.
    #[inline]
    pub(crate) fn top_up(&mut self, least: Self) -> &mut Self {
        self.left = self.left.max(least.left);
        self
    }
}
