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
    /// Steps that the searches of one analysis share, for paths between ops or for accesses that
    /// overlap. Then each search gets only its own.
    pub(crate) ALL_SEARCHES = 1 << 23, 8;
    /// Steps that one search always has. Then it assumes the worst: no path, or that all accesses
    /// to a buffer overlap.
    pub SEARCH = 128, 0;
    /// Steps to decide whether two strided sets overlap. Then they may.
    pub(crate) OVERLAP = 10_000, 0;
    /// Pieces of one view. Then its elements are kept, but not their order.
    pub(crate) PIECES = 256, 0;
    /// Pieces that any value may have, and views that the result of an `if` may be one of. Then the
    /// value draws on the next budget, or the result is any of their elements.
    pub(crate) FEW_PIECES = 8, 0;
    /// Pieces that all larger views share. Then the buffers of such a view count as one.
    pub(crate) ALL_PIECES = 1 << 21, 4;
    /// Pairs of a function's arguments to compare, and pairs that `verify-alias` reports. Then all
    /// the arguments may alias, or the report ends.
    pub(crate) PAIRS = 1 << 16, 0;
    /// Constraints that erasing ops may leave. Then long `after` lists go through a dummy constant,
    /// and lose `tied`.
    pub(crate) CONSTRAINTS = 1 << 18, 0;
    /// Ops that `inline` and `unroll-loops` may add. Then they decline. For the calls that
    /// `overlap-stages` inlines and the views that it repeats, more is an error.
    pub GROWTH = 1_000_000, 8;
    /// Values that `contiguate-ipucopy` may add. More is an error.
    pub HOPS = 1 << 23, 0;
    /// Calls, operands and results that `overlap-stages` may write out for fills and flushes. Then
    /// they are loops.
    pub(crate) FILL_AND_FLUSH = 1 << 23, 0;
    /// Bytes that `canonicalize` may read and make, besides 16 times `max-fold-bytes`. Then it
    /// folds no more.
    pub(crate) FOLDING = 256 << 20, 0;
    /// Sweeps of `canonicalize`, `simplify` or `rewrite`. Then it stops.
    pub(crate) SWEEPS = 8, 0;
    /// Times that rules may apply in a row. Each op adds its part, up to the fixed part. More is an
    /// error that names the rules.
    pub(crate) REWRITES = 1 << 12, 32;
    /// Work for testing one rule, in elements computed. It is given up to three times, until 200
    /// instances are found.
    pub(crate) RULE_TEST = 300_000, 0;
    /// Work for one run of a rule under test. A rule whose types need more is an error.
    pub(crate) RULE_RUN = 1 << 24, 0;
    /// Pairs of cuts that `auto-shard` compares at a time. Then it compares a sample of the cheapest
    /// cuts, and looks closer around the best.
    pub(crate) CUTS = 1 << 21, 0;
    /// Ops up to which `auto-shard` checks a split by running `pipeline` on it. Then it goes by its
    /// estimates, unless they come near a `memory` that was given.
    pub(crate) REVIEW = 1 << 16, 0;
    /// Ops in all of `auto-shard`'s attempts to make a program fit, and to find how many IPUs it needs.
    /// Then it takes larger steps, and goes by its estimates.
    pub(crate) ATTEMPTS = 1 << 18, 0;
    /// Steps of `schedule`'s search for the least peak of up to 64 ops. Then it keeps the best order
    /// that it has.
    pub(crate) ORDERS = 1 << 20, 0;
    /// Steps of `outline`'s search for repeats. After the fixed part it settles for a good repeat
    /// in place of the best, and after twice the whole it stops.
    pub(crate) REPEATS = 1 << 21, 16;
    /// Ops up to which `outline` also searches the order of the text.
    pub(crate) SECOND_ORDER = 1 << 16, 0;
    /// Work of `--verify-equivalence`'s search for an entry's inputs: the bytes that its runs
    /// allocate, and 128 for each op. An entry is large if one run takes an eighth of this.
    pub(crate) INPUT_SEARCH = 1 << 28, 0;
    /// Runs that the search may still make after that, or on a large entry. Then it reports what
    /// is unchecked.
    pub(crate) SPARE_RUNS = 64, 0;
    /// The part of that work for second trips and for both sides of ops such as `relu`.
    pub(crate) OPTIONAL_INPUTS = 1 << 24, 0;
    /// Ops that an overlapped run may add to a region by unfolding its calls. More is an error.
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
