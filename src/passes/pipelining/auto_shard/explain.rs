//! Says what bounds a split, and why nothing fits.

use super::partition::Problem;
use super::review::{Misfit, Oversized, warning};
use super::room::Reaches;
use super::split::{Goal, Split};
use crate::base::{Diagnostic, Severity, Target, count};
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
            times.computing(start, end) / share
        ))
    }
}

/// What came of trying more IPUs. `least` is the lowest peak of any attempt.
pub(super) enum Remedy {
    Ipus(usize),
    /// There are no more places to cut.
    None {
        least: u128,
    },
    /// There was no time for more than `tried` IPUs.
    Unknown {
        least: u128,
        tried: usize,
    },
}

/// Says that an entry does not fit, and what would help.
pub(super) fn misfit(
    module: &Module,
    target: Target,
    misfit: &Misfit,
    remedy: &Remedy,
) -> Diagnostic {
    let (Misfit { estimate, peak }, memory) = (misfit, target.memory());
    let at_entry = |message| Diagnostic::error(message).at(module.function_span(estimate.entry));
    let arguments = module.arguments(module.body(estimate.entry)).iter().copied();
    let largest = arguments.map(|value| (module.ty(value).byte_count() as u128, value)).max();
    let none = "no number of IPUs would do";
    let help = match (remedy, largest, &estimate.shortage) {
        (Remedy::Ipus(ipus), ..) => at_entry(format!("it would fit on {ipus} IPUs")),
        (_, Some((bytes, value)), _) if bytes > memory => {
            let message = format!("{none}, as `%{}` alone takes {bytes} bytes", module.name(value));
            Diagnostic::error(message).at(module.value_span(value))
        }
        (
            Remedy::None { least } | Remedy::Unknown { least, .. },
            _,
            Some(Err(Oversized { bytes, ops })),
        ) if (memory + 1..=*least).contains(bytes) => {
            let message = format!("{none}, as {} needs {bytes} bytes", ops.message);
            Diagnostic { message, ..ops.clone() }
        }
        (Remedy::None { least }, ..) => at_entry(format!(
            "{none}: on as many as it can be cut for, it needs {least} bytes at best"
        )),
        (&Remedy::Unknown { tried, .. }, _, &Some(Ok(ipus))) if ipus > tried => {
            at_entry(format!("by the estimates, it would fit on {ipus} IPUs"))
        }
        (Remedy::Unknown { least, tried }, ..) => {
            at_entry(format!("on up to {}, it needs {least} bytes at best", count(*tried, "IPU")))
        }
    };
    let (name, ipus) = (module.symbol(estimate.entry), count(estimate.bytes.len(), "IPU"));
    let lack =
        format!("`{name}` does not fit on {ipus} of {memory} bytes, as the fullest needs {peak}; ");
    if target.is_memory_given() { help.prefixed(&lack) } else { warning(&lack, help) }
}
