//! Says what bounds a split, and why nothing fits.

use super::partition::Problem;
use super::room::Reaches;
use super::split::{Goal, Split};
use crate::base::{Diagnostic, Severity, count};
use crate::ir::Module;

/// A remark that names the one thing that most holds the slowest IPU back.
pub(super) fn bound(module: &Module, split: &Split<'_>, goal: Goal) -> Diagnostic {
    let (Split { line, times, starts, .. }, (ipu, seconds)) = (split, split.slowest());
    let (start, end, total) = (starts[ipu], starts[ipu + 1], times.computing(0, line.blocks()));
    let (share, work) =
        (total / goal.ipus as f64, |block: usize| times.computing(block, block + 1));
    let about_entry = |message: String| {
        Diagnostic::new(Severity::Remark, message).at(module.function_span(line.trace.entry))
    };
    let gain = |allowed: &[[usize; 2]]| {
        let cuts = Problem { times, starts: allowed, reaches: Reaches::default() }
            .best_cuts(goal.pairs)?;
        let slowest =
            cuts.windows(2).map(|part| times.of_part(part[0], part[1])).fold(0.0, f64::max);
        Some(seconds / slowest).filter(|&gain| gain > 1.01)
    };
    let heaviest = (start..end).rev().max_by(|&a, &b| work(a).total_cmp(&work(b))).unwrap_or(start);
    let copying = times.copying(start, end) / seconds;
    if let Some(gain) = gain(&split.allowed) {
        about_entry(format!(
            "memory bounds the split: with enough of it, the slowest IPU would be {gain:.2}x as fast"
        ))
    } else if let Some(gain) = gain(&line.free_starts(goal.ipus)) {
        about_entry(format!(
            "written placement bounds the split: without it, the slowest IPU would be {gain:.2}x as fast"
        ))
    } else if copying > 0.5 {
        about_entry(format!(
            "the link bounds the split: IPU {ipu}, the slowest, spends {:.0}% of its time on copies",
            100.0 * copying
        ))
    } else if work(heaviest) > share * 1.01 {
        let ((op, ops), percent) = (line.slowest_in(heaviest), 100.0 * work(heaviest) / total);
        let what = match ops {
            1 => format!("one op bounds the split: {} takes", module.describe(op)),
            _ => format!(
                "ops that must stay together bound the split: {} and {} take",
                module.describe(op),
                count(ops - 1, "other")
            ),
        };
        let message = format!(
            "{what} {percent:.0}% of the time, where an IPU's share is {:.0}%",
            100.0 / goal.ipus as f64
        );
        line.with_bond_of(heaviest, module.remark(op, message))
    } else {
        about_entry(format!(
            "compute bounds the split: IPU {ipu}, the slowest, takes {:.2}x an even share of it",
            seconds / share
        ))
    }
}

/// What would help, if by the estimate no split fits.
pub(super) fn remedy(module: &Module, split: &Split<'_>, goal: Goal) -> Option<Diagnostic> {
    let at_entry = |message: String| {
        Diagnostic::error(message).at(module.function_span(split.line.trace.entry))
    };
    Some(match split.shortage? {
        Ok(ipus) if ipus > goal.ipus => at_entry(format!("it would fit on {ipus} IPUs")),
        Ok(_) => at_entry("it would fit without its written placement".to_owned()),
        Err((block, bytes)) => {
            let (op, ops) = split.line.slowest_in(block);
            let with = if ops > 1 { ", with the ops that must stay with it," } else { "" };
            let message = format!(
                "no number of IPUs would do, as {}{with} needs {bytes} bytes",
                module.describe(op)
            );
            split.line.with_bond_of(block, module.error(op, message))
        }
    })
}
