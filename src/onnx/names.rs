//! ONNX's names and ours.

use rustc_hash::FxHashMap;

use crate::ir::{Module, ValueId};

/// `/encoder/Add_output_0` becomes `encoder.Add`. The rewriter replaces other illegal characters.
pub(super) fn readable_name(name: &str) -> String {
    let name = name.strip_suffix("_output_0").unwrap_or(name).trim_start_matches('/');
    name.replace("::", ".").replace('/', ".")
}

/// The path that PyTorch would give a node of this readable name: `layer.0.Add` gives
/// `/layer.0/Add`.
pub(super) fn node_path(readable: &str) -> String {
    let mut path = String::with_capacity(readable.len() + 1);
    for part in readable.split('.') {
        path.push(if part.as_bytes().first().is_some_and(u8::is_ascii_digit) { '.' } else { '/' });
        path.push_str(part);
    }
    path
}

/// What an entry's argument is called outside the program.
pub(super) fn input_name(module: &Module, argument: ValueId) -> &str {
    let written = module.argument_attrs(argument).text("name").filter(|name| !name.is_empty());
    written.unwrap_or(module.name(argument))
}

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
