//! Small pieces of English that many messages share.

/// `1 operand`, `2 operands`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    match (number, noun) {
        (1, _) => format!("1 {noun}"),
        (_, "axis") => format!("{number} axes"),
        (_, "entry" | "copy" | "body") => format!("{number} {}ies", &noun[..noun.len() - 1]),
        _ if noun.ends_with(['s', 'x']) || noun.ends_with("ch") => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

/// `12.5 us`: a time to four significant digits or more, and never with an exponent.
pub(crate) fn microseconds(seconds: f64) -> String {
    let time = seconds * 1e6;
    let decimals = (3.0 - time.log10().floor()).clamp(1.0, 15.0) as usize;
    format!("{} us", format!("{time:.decimals$}").trim_end_matches('0').trim_end_matches('.'))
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

/// What a message suggests, if it ends as [`did_you_mean`] ends one.
pub(crate) fn suggestion_in(message: &str) -> Option<&str> {
    message.rsplit_once("did you mean `")?.1.strip_suffix("`?")
}

/// Suggests among a program's own names. There may be as many mistakes as names, so all its
/// searches share one budget, and the later mistakes go without a suggestion.
#[derive(Default)]
pub(crate) struct Suggester {
    compared: usize,
}

impl Suggester {
    /// As [`did_you_mean`]. The likeliest candidates should come first. A `None` is no
    /// candidate, but took time to find, and so counts.
    pub fn did_you_mean<'a>(
        &mut self,
        sigil: &str,
        word: &str,
        candidates: impl Iterator<Item = Option<&'a str>>,
    ) -> String {
        const MOST_AT_ONCE: usize = 10_000;
        const MOST_IN_ALL: usize = 250_000;
        let allowed = MOST_AT_ONCE.min(MOST_IN_ALL - self.compared);
        did_you_mean(
            sigil,
            word,
            candidates.take(allowed).inspect(|_| self.compared += 1).flatten(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_in_english() {
        let counted = ["op", "pass", "entry", "axis"].map(|noun| count(2, noun));
        assert_eq!(counted, ["2 ops", "2 passes", "2 entries", "2 axes"]);
        assert_eq!(count(1, "pass"), "1 pass");
    }

    #[test]
    fn times_keep_four_digits() {
        let times = [0.0, 1e-4, 12.5e-6, 1.23456e-9, 0.01778992].map(microseconds);
        assert_eq!(times, ["0 us", "100 us", "12.5 us", "0.001235 us", "17789.9 us"]);
    }

    #[test]
    fn a_suggester_runs_out() {
        let mut suggester = Suggester::default();
        let mut suggest = |candidate, times| {
            suggester.did_you_mean("%", "rleu", std::iter::repeat_n(candidate, times))
        };
        assert_eq!(suggest(Some("relu"), 1), "; did you mean `%relu`?");
        for _ in 0..100 {
            suggest(None, usize::MAX);
        }
        assert_eq!(suggest(Some("relu"), 1), "");
    }

    #[test]
    fn suggests_only_what_is_near() {
        let names = ["relu", "reshape", "transpose-to-identity"];
        assert_eq!(closest("rleu", names), Some("relu"));
        assert_eq!(closest("Reshape", names), Some("reshape"));
        assert_eq!(closest("transpose", names), Some("transpose-to-identity"));
        assert_eq!(closest("matmul", names), None);
    }
}
