//! Formatting a document, as edits to its blanks, which leave the cursor and marks in place.

use gen_lsp_types::TextEdit;

use super::text::Text;
use crate::format::format;

pub(super) fn edits(text: &Text) -> Vec<TextEdit> {
    let (old, new) = (text.as_str().as_bytes(), format(&text.source).bytes);
    let blanks = |bytes: &[u8]| bytes.len() - bytes.trim_ascii_start().len();
    let (mut edits, mut at_old, mut at_new) = (Vec::new(), 0, 0);
    // The two texts differ only in the blanks before each other byte, and at the end.
    while at_old <= old.len() {
        let (was, is) =
            (at_old..at_old + blanks(&old[at_old..]), at_new..at_new + blanks(&new[at_new..]));
        (at_old, at_new) = (was.end + 1, is.end + 1);
        if old[was.clone()] != new[is.clone()] {
            edits.push(text.edit(was, String::from_utf8_lossy(&new[is])));
        }
    }
    edits
}
