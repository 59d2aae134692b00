//! Names for new values that clash with no other in a model.

use rustc_hash::FxHashMap;

/// The names that are taken, each with the last suffix tried on it.
#[derive(Default)]
pub(super) struct Names(FxHashMap<String, usize>);

impl Names {
    pub fn reserve(&mut self, name: &str) {
        self.0.entry(name.to_owned()).or_default();
    }

    /// Reserves `base`, or else the first of `base_1`, `base_2` and so on that is free.
    pub fn fresh(&mut self, base: &str) -> String {
        let mut name = base.to_owned();
        while self.0.contains_key(&name) {
            let suffix = self.0.entry(base.to_owned()).or_default();
            *suffix += 1;
            name = format!("{base}_{suffix}");
        }
        self.reserve(&name);
        name
    }
}
