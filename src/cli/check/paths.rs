//! What lit replaces `%s`, `%t` and their other forms with, on Unix.

use std::path::{Path, PathBuf};

use crate::check::quoted;
use crate::cli::files;

pub(super) struct Paths {
    pub checker: PathBuf,
    /// `%s`, which is absolute.
    pub test: PathBuf,
    /// `%t`.
    pub scratch: PathBuf,
}

impl Paths {
    /// If the text after a `%` starts with a name: its length, and its value as a word of a command.
    pub fn look_up(&self, text: &str) -> Option<(usize, String)> {
        let name = Path::new(self.test.file_name().unwrap_or_default());
        let fixed = [
            ("graph-check", self.checker.as_path()),
            ("basename_t", name),
            ("{s:basename}", name),
            ("{t:stem}", name),
            ("{pathsep}", Path::new(":")),
            ("{fs-sep}", Path::new("/")),
            ("{fs-src-root}", Path::new("/")),
            ("{fs-tmp-root}", Path::new("/")),
            ("/et", &self.scratch),
        ];
        if let Some((name, value)) = fixed.iter().find(|(name, _)| text.starts_with(name)) {
            return Some((name.len(), word(value)));
        }
        FORMS.iter().find_map(|&(before, after, convert)| {
            let (letter, rest) = text.strip_prefix(before)?.split_at_checked(1)?;
            let path = match letter {
                _ if !rest.starts_with(after) => return None,
                "s" => &self.test,
                "S" | "p" => files::folder_of(&self.test),
                "t" => &self.scratch,
                _ => return None,
            };
            Some((before.len() + 1 + after.len(), word(&convert(path))))
        })
    }
}

type Conversion = fn(&Path) -> PathBuf;

/// What stands before and after the letter of a path, and what that does to the path.
const FORMS: [(&str, &str, Conversion); 6] = [
    ("", "", Path::to_owned),
    ("/", "", Path::to_owned),
    (":", "", |path| path.strip_prefix("/").unwrap_or(path).to_owned()),
    ("{", ":real}", real),
    ("{/", ":real}", real),
    ("{/", ":regex_replacement}", |path| {
        path.to_string_lossy().replace('@', "\\@").replace('&', "\\&").into()
    }),
];

fn real(path: &Path) -> PathBuf {
    files::real_path(path).unwrap_or_else(|| path.to_owned())
}

/// A path as one word of a command.
pub(super) fn word(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}
