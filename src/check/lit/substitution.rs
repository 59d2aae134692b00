//! What `%` means in a command: `%(line)`, the names that `DEFINE:` gives, `%if`, and paths.
//!
//! They are replaced in that order. `%%` is kept until the last step, which makes it `%`.

use super::condition::Condition;

/// Definitions that use each other could otherwise double a command's length with each line.
const LONGEST_COMMAND: usize = 1 << 20;
const DEEPEST_NESTING: usize = 100;

/// Offers the text after each `%` to `replace`, which may give the length that it takes and the
/// text for that.
fn substitute<E>(
    text: &str,
    escape: &str,
    mut replace: impl FnMut(&str) -> Result<Option<(usize, String)>, E>,
) -> Result<String, E> {
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('%') {
        let (length, value) = match after.starts_with('%') {
            true => (1, escape.to_owned()),
            false => replace(after)?.unwrap_or((0, "%".to_owned())),
        };
        done.extend([before, &value]);
        rest = &after[length..];
    }
    Ok(done + rest)
}

/// Replaces `%(line)`, `%(line+1)` and `%(line-1)`.
pub(super) fn with_line_numbers(text: &str, line: usize) -> Result<String, String> {
    substitute(text, "%%", |after| {
        let Some(rest) = after.strip_prefix("(line") else { return Ok(None) };
        let number = rest.split_once(')').and_then(|(written, _)| {
            let offset = match written.replace(' ', "") {
                none if none.is_empty() => 0,
                signed => signed.parse::<i32>().ok().filter(|_| signed.starts_with(['+', '-']))?,
            };
            Some(("(line)".len() + written.len(), (line as i64 + i64::from(offset)).to_string()))
        });
        number.map(Some).ok_or_else(|| "expected `%(line)`, `%(line+N)` or `%(line-N)`".to_owned())
    })
}

/// The `{name}` that a text starts with.
fn braced_name(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('{')?;
    let after = inner.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_:".contains(c));
    let is_name = inner.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    Some(&text[..text.len() - after.strip_prefix('}').filter(|_| is_name)?.len()])
}

/// Each `{name}` with its value, in the order of their `DEFINE:` lines.
#[derive(Default)]
pub(super) struct Definitions(Vec<(String, String)>);

impl Definitions {
    /// Reads `%{name} = value`.
    pub fn set(&mut self, line: &str, is_new: bool) -> Result<(), String> {
        let (name, value) = line.split_once('=').ok_or("expected `%{name} = value`")?;
        let (written, value) = (name.trim(), value.trim().to_owned());
        let name = written.strip_prefix('%').filter(|&name| braced_name(name) == Some(name));
        let name =
            name.ok_or_else(|| format!("`{written}` is not a name such as `%{{my-flags}}`"))?;
        if value.replace("%%", "").contains("%if ") {
            return Err("lit does not expand `%if` in a definition; put it in the RUN line".into());
        }
        match (self.0.iter_mut().find(|(known, _)| known == name), is_new) {
            (None, true) => self.0.push((name.to_owned(), value)),
            (Some((_, old)), false) => *old = value,
            (Some(_), true) => return Err(format!("`{written}` is defined already; redefine it")),
            (None, false) => return Err(format!("`{written}` is not defined yet")),
        }
        Ok(())
    }

    /// As in lit, the latest comes first, so a value can use only the names defined before it.
    pub fn apply(&self, mut text: String) -> Result<String, String> {
        for (name, value) in self.0.iter().rev() {
            let mut length = text.len();
            text = substitute(&text, "%%", |after| {
                if !after.starts_with(name.as_str()) {
                    return Ok(None);
                }
                length += value.len();
                match length {
                    ..=LONGEST_COMMAND => Ok(Some((name.len(), value.clone()))),
                    _ => Err("with its definitions, the command is longer than 1 MiB"),
                }
            })?;
        }
        Ok(text)
    }
}

/// Replaces each `%if CONDITION %{ THEN %} %else %{ OTHERWISE %}` with one of its branches.
pub(super) fn choose_branches(
    text: &str,
    holds: impl FnMut(&Condition) -> bool,
) -> Result<String, String> {
    Branches { rest: text, holds }.text(0)
}

struct Branches<'a, F> {
    rest: &'a str,
    holds: F,
}

impl<F: FnMut(&Condition) -> bool> Branches<'_, F> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Reads to the end, or within a branch, past its `%}`.
    fn text(&mut self, depth: usize) -> Result<String, String> {
        if depth > DEEPEST_NESTING {
            return Err(format!("`%if` nests more than {DEEPEST_NESTING} deep"));
        }
        let mut done = String::new();
        while let Some((before, after)) = self.rest.split_once('%') {
            done += before;
            self.rest = after;
            if self.eat("if ") {
                done += &self.conditional(depth)?;
            } else if depth > 0 && self.eat("}") {
                return Ok(done);
            } else {
                done += if self.eat("%") { "%%" } else { "%" };
            }
        }
        if depth > 0 { Err("a branch of `%if` has no `%}`".into()) } else { Ok(done + self.rest) }
    }

    fn conditional(&mut self, depth: usize) -> Result<String, String> {
        let (condition, rest) = self.rest.split_once("%{").ok_or("`%if` has no `%{`")?;
        let is_taken = (self.holds)(&Condition::parse(condition)?);
        self.rest = rest;
        let (then, mut otherwise) = (self.text(depth + 1)?, String::new());
        if let Some(rest) = self.rest.trim_start().strip_prefix("%else") {
            self.rest = rest.trim_start().strip_prefix("%{").ok_or("`%else` has no `%{`")?;
            otherwise = self.text(depth + 1)?;
        }
        Ok(if is_taken { then } else { otherwise })
    }
}

/// The last step. `path` gives the length and the value of a name, such as `s` or `{t:stem}`, that
/// starts a text.
///
/// What lit refuses is an error, and so is an unknown `%{name}`. Left in, it would make the command
/// fail, which `not` would accept.
pub(super) fn with_paths(
    text: &str,
    path: impl Fn(&str) -> Option<(usize, String)>,
) -> Result<String, String> {
    let expanded = substitute(text, "%", |after| match (path(after), braced_name(after)) {
        (None, _) if after.starts_with('T') => {
            Err("lit no longer has `%T`; make a folder with `mkdir %t`".to_owned())
        }
        (None, Some(name)) if !name.starts_with("{readfile:") => Err(format!(
            "`%{name}` is not defined before this line, or before the definition that uses it"
        )),
        (known, _) => Ok(known),
    })?;
    Ok(with_files_read(&expanded))
}

/// Leaves each `%{readfile:PATH}` to the shell, and fails the command if there is no such file.
fn with_files_read(text: &str) -> String {
    let (mut done, mut tests, mut rest) = (String::new(), String::new(), text);
    while let Some((before, after)) = rest.split_once("%{readfile:")
        && let Some((file, after)) = after.split_once('}')
    {
        done.extend([before, "$(cat ", file, ")"]);
        tests.extend([" && test -e ", file]);
        rest = after;
    }
    done + rest + &tests
}
