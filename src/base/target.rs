//! The machine that programs are split for, and how `--target` spells it.

use std::fmt;
use std::str::FromStr;

use super::{Diagnostic, did_you_mean};

/// A row of IPUs. It reads and displays as `NAME[,key=value...]`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Target {
    name: &'static str,
    /// In the order of [`KEYS`].
    figures: [f64; 3],
    is_given: [bool; 3],
}

const KEYS: [&str; 3] = ["memory", "flops", "link"];

/// The first is the default. The link's speed is our assumption.
const MACHINES: [(&str, [f64; 3]); 2] =
    [("gc200", [9e8, 62.5e12, 32e9]), ("bow", [9e8, 87.5e12, 32e9])];

const HELP: &str = "write `gc200` or `bow`, and then any of the keys `memory` (bytes on each IPU), \
`flops` (f32 operations a second) and `link` (bytes a second), as in `gc200,memory=6e8`";

impl Target {
    /// The bytes on each IPU.
    pub fn memory(&self) -> u128 {
        self.figures[0] as u128
    }

    /// Whether the user gave `memory`, which makes it a limit and not just a typical size.
    pub fn is_memory_given(&self) -> bool {
        self.is_given[0]
    }

    /// The f32 operations that an IPU does in a second.
    pub fn flops(&self) -> f64 {
        self.figures[1]
    }

    /// The bytes that a hop carries in a second.
    pub fn link(&self) -> f64 {
        self.figures[2]
    }

    fn named(name: &str) -> Result<Self, String> {
        let known = MACHINES.iter().find(|(known, _)| *known == name);
        known.map(|&(name, figures)| Self { name, figures, is_given: [false; 3] }).ok_or_else(
            || {
                let hint = did_you_mean("", name, MACHINES.map(|(name, _)| name));
                match name.contains('=') || name.is_empty() {
                    true => "a target starts with its name".to_owned(),
                    false => format!("unknown target `{name}`{hint}"),
                }
            },
        )
    }

    fn with(mut self, setting: &str) -> Result<Self, String> {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let (key, value) = (key.trim(), value.trim());
        let index = KEYS.iter().position(|known| *known == key);
        let index = index
            .ok_or_else(|| format!("a target has no key `{key}`{}", did_you_mean("", key, KEYS)))?;
        let number = value.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 1.0);
        self.figures[index] = number.ok_or_else(|| {
            format!("the target's `{key}` must be a number of at least 1, but is `{value}`")
        })?;
        match std::mem::replace(&mut self.is_given[index], true) {
            true => Err(format!("the target's `{key}` is given twice")),
            false => Ok(self),
        }
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::named(MACHINES[0].0).expect("it is in the table")
    }
}

impl FromStr for Target {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let mut parts = text.split(',');
        Self::named(parts.next().unwrap_or_default().trim())
            .and_then(|named| parts.try_fold(named, Self::with))
            .map_err(|message| Diagnostic::error(message).with_help(HELP))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        let mut given = (0..KEYS.len()).filter(|&index| self.is_given[index]);
        given.try_for_each(|index| write!(f, ",{}={:e}", KEYS[index], self.figures[index]))
    }
}
