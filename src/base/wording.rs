//! Small pieces of English that many messages share.

/// `1 operand`, `2 operands`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    match (number, noun) {
        (1, _) => format!("1 {noun}"),
        (_, "axis") => format!("{number} axes"),
        (_, "entry" | "copy" | "body") => format!("{number} {}ies", &noun[..noun.len() - 1]),
        _ => format!("{number} {noun}s"),
    }
}

/// The candidate that `word` is most likely a slip for, if any is near. The first wins a tie.
pub(crate) fn closest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // Edit distance is quadratic in the length, and nobody mistypes a name this long.
    const LONGEST: usize = 200;
    if word.len() > LONGEST {
        return None;
    }
    let word = word.to_lowercase();
    let allowed = word.len().div_ceil(3).clamp(1, 4);
    let distance = |candidate: &str| {
        if candidate.len().abs_diff(word.len()) <= allowed {
            let edits = strsim::osa_distance(&word, &candidate.to_lowercase());
            if edits <= allowed {
                return Some(edits);
            }
        }
        let is_cut_short = word.len() >= 4 && candidate.starts_with(&word);
        is_cut_short.then_some(allowed + 1)
    };
    let near = candidates.into_iter().filter_map(|name| Some((distance(name)?, name)));
    near.min_by_key(|&(edits, _)| edits).map(|(_, name)| name)
}

/// ``; did you mean `relu`?`` to end a message with, or nothing. `sigil` is `%`, `@` or empty.
pub(crate) fn did_you_mean<'a>(
    sigil: &str,
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    closest(word, candidates)
        .map_or_else(String::new, |name| format!("; did you mean `{sigil}{name}`?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_near() {
        let names = ["relu", "reshape", "transpose-to-identity"];
        assert_eq!(closest("rleu", names), Some("relu"));
        assert_eq!(closest("Reshape", names), Some("reshape"));
        assert_eq!(closest("transpose", names), Some("transpose-to-identity"));
        assert_eq!(closest("matmul", names), None);
    }
}
