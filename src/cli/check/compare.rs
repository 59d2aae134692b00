//! What `graph-check` does in the place of FileCheck: compares one input with one file's directives.

use codespan_reporting::term::termcolor::Color;

use super::Verdict;
use super::flags::{Dump, Flags};
use crate::base::{Diagnostic, Source};
use crate::check::{Comparison, DUMP_LEGEND, Mark, Mismatch, Rejection};
use crate::cli::files;
use crate::cli::terminal::Terminal;

pub(super) fn compare(flags: &Flags, terminal: Terminal) -> Result<Verdict, Diagnostic> {
    if flags.dump.when() == Dump::Help {
        files::write_output("-".as_ref(), |out| out.write_all(DUMP_LEGEND.as_bytes()))?;
        return Ok(Verdict::Passed);
    }
    let options = flags.options()?;
    let checks = files::read_source(flags.check_file()?)?;
    let input = files::read_source(&flags.input_file)?;
    let comparison = match Comparison::new(&checks, &input, &options, flags.verbosity()) {
        Ok(comparison) => comparison,
        Err(errors) => {
            return Ok(show_rejection(terminal, &Rejection::Malformed(errors), &checks, &input));
        }
    };
    // As in FileCheck, what `-v` has to say goes into the dump if there may be one.
    if flags.dump.when() == Dump::Never {
        for (remark, note) in comparison.remarks() {
            terminal.show(&checks, &remark);
            terminal.show_note(&input, &note);
        }
    }
    show_mismatches(terminal, &comparison.mismatches, &checks, &input);
    let has_failed = !comparison.mismatches.is_empty();
    if flags.dump.when() == Dump::Always || flags.dump.when() == Dump::Fail && has_failed {
        let lines = comparison.dump(flags.dump.filter(), flags.dump.context());
        terminal.show_colored(lines.iter().map(|(mark, line)| (mark.map(color), line.as_str())));
    }
    Ok(if has_failed { Verdict::Failed } else { Verdict::Passed })
}

fn color(mark: Mark) -> Color {
    match mark {
        Mark::Matched | Mark::Absent => Color::Green,
        Mark::Missing | Mark::Wrong => Color::Red,
        Mark::Nearest => Color::Magenta,
        Mark::Discarded => Color::Cyan,
    }
}

pub(super) fn show_rejection(
    terminal: Terminal,
    rejection: &Rejection,
    checks: &Source,
    input: &Source,
) -> Verdict {
    match rejection {
        Rejection::Malformed(errors) => {
            errors.iter().for_each(|error| terminal.show(checks, error));
            Verdict::Unusable
        }
        Rejection::Mismatched(mismatches) => {
            show_mismatches(terminal, mismatches, checks, input);
            Verdict::Failed
        }
    }
}

fn show_mismatches(terminal: Terminal, mismatches: &[Mismatch], checks: &Source, input: &Source) {
    for mismatch in mismatches {
        terminal.show(checks, &mismatch.error);
        mismatch.note.iter().for_each(|note| terminal.show_note(input, note));
        terminal.show_diff(&mismatch.diff);
    }
}
