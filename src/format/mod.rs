//! The logic of `graph-fmt`: text in, text out.
//!
//! It changes nothing but the blanks between tokens, so a program means what it did, and every name,
//! number and comment is spelt as it was. The parser says where statements and blocks are, and the
//! rest is read off brackets and commas, so new syntax seldom needs anything here.
//!
//! | Step | File |
//! |---|---|
//! | Which lines must stay as they are, because a test counts them? | `pins` |
//! | What is each token to the layout, and does a space go before it? | `pieces`, `literals` |
//! | Where do lines break, and how far are they indented? | `layout` |
//! | In which column do trailing comments start? | `output` |

mod layout;
mod literals;
mod output;
mod pieces;
mod pins;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use self::output::Output;
use self::pins::Pins;
use crate::base::{Diagnostic, Source};
use crate::check::{ExpectationReader, Expectations, split_parts};
use crate::text::{comments, map_syntax};

/// The columns that code may fill. Comments may run past them.
const WIDTH: usize = 100;

/// Of what is inside a block or a list.
const INDENT: usize = 2;

/// A comment that keeps its part of the file as it is.
const OFF: &str = "// graph-fmt: off";

pub(crate) struct Formatted {
    /// In the encoding and with the line breaks of the source.
    pub bytes: Vec<u8>,
    /// The syntax errors of the parts that were left as they are, but for those that they expect.
    pub errors: Vec<Diagnostic>,
    /// How many parts were left as they are for errors that they expect.
    pub expected_failures: usize,
}

pub(crate) fn format(source: &Arc<Source>) -> Formatted {
    let (text, reader) = (source.text(), ExpectationReader::new(source));
    let mut parts = split_parts(text, |_| {});
    parts[0].start += text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
    let expectations: Vec<_> = parts.iter().map(|part| Expectations::new(&reader, part)).collect();
    let pins = Pins::new(source, &expectations);

    let (mut output, mut errors, mut expected_failures) = (Output::new(source), Vec::new(), 0);
    let mut done = 0;
    for (part, mut expectations) in parts.into_iter().zip(expectations) {
        output.verbatim(done..part.start);
        done = part.start;
        if is_off(text, &part) {
            continue;
        }
        match map_syntax(source, part.clone()) {
            Ok(map) => {
                done = part.end;
                layout::lay_out(source, part, &map, &pins, &mut output);
            }
            Err(mut found) => {
                found.retain(|error| !expectations.expects(source, error));
                expected_failures += usize::from(found.is_empty());
                errors.extend(found);
            }
        }
    }
    output.verbatim(done..text.len());
    Formatted { bytes: output.finish(), errors, expected_failures }
}

fn is_off(text: &str, part: &Range<usize>) -> bool {
    text[part.clone()].contains(OFF)
        && comments(text, part.clone()).into_iter().any(|each| text[each.range].starts_with(OFF))
}

/// Asserts what holds of any text: only blanks change, a second run changes nothing, and the
/// program and its errors are the same.
#[cfg(any(test, fuzzing))]
pub(crate) fn assert_sound(bytes: &[u8]) {
    let read = |bytes: &[u8]| Arc::new(Source::from_bytes("test", bytes.to_vec()));
    let before = read(bytes);
    let formatted = format(&before).bytes;
    let after = read(&formatted);
    let (old, new) = (before.text(), after.text());
    assert_eq!(read(&format(&after).bytes).text(), new, "a second run differs, from:\n{old}");
    let marks = |text: &str| text.split_ascii_whitespace().collect::<String>();
    assert_eq!(marks(old), marks(new));

    // What each part prints, or else each error, and whether the part expects it.
    let outcomes = |source: &Arc<Source>| {
        let reader = ExpectationReader::new(source);
        let outcome = |part: Range<usize>| {
            let mut expectations = Expectations::new(&reader, &part);
            let describe = |error| (expectations.expects(source, &error), marks(&error.message));
            crate::text::parse_range(source, part, 1000)
                .map(|module| module.to_string())
                .map_err(|errors| errors.into_iter().map(describe).collect::<Vec<_>>())
        };
        split_parts(source.text(), |_| {}).into_iter().map(outcome).collect::<Vec<_>>()
    };
    assert_eq!(outcomes(&before), outcomes(&after), "from:\n{old}\nto:\n{new}");
}
