//! Turns repeated runs of ops into calls of one function.
//!
//! | Step | File |
//! |---|---|
//! | Write the module out in a canonical order, as keys and links | [`keys`], [`listing`] |
//! | Choose repeats, within what storage allows | [`crate::repeats`], [`limits`] |
//! | Work out each body's signature, and where its calls go | [`interface`], [`arrange`] |
//! | Make the functions and the calls | [`extract`], [`constants`] |

mod arrange;
mod constants;
mod extract;
mod interface;
mod keys;
mod limits;
mod listing;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use self::arrange::Arrangement;
use self::extract::Extractor;
use self::keys::UNITS_OF_WORTH;
use self::listing::{Listing, Order};
use crate::analysis::{AliasAnalysis, Dependences, ReplicaEquality};
use crate::base::{Budget, Diagnostic, Table, count};
use crate::ir::{FuncId, Module, OpId, ValueId};
use crate::passes::{Context, Pass, PassOption};
use crate::repeats::{self, Choice, Repeat, Rules};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("outline", "Turn repeated ops into calls of one function", run)
        .with_options(&[PassOption::number("threshold", "1", "The worth that a body must exceed")])
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
An IPU has little room for code, so each run of ops that repeats becomes a private function.
Each occurrence of the run is an **instance**, and the new function is their **body**. Instances are
found across functions, inside loops and branches, inside other bodies, and where the text
interleaves them. `inline` undoes the pass.

- Two ops are **equivalent** when they agree in name, attributes (floats by bits), types, `ipu`,
  `outline_tag`, and in which operands and results are equal on all replicas. Regions compare by
  structure. Names, `stage` and `inplace_priority` do not count.
- Instances are **wired alike**, so `add(%a, %a)` is not `add(%a, %b)`. A body returns every value
  that any instance needs outside. Constants are arguments, unless all calls pass the same one and
  nothing else uses it.
- An instance lies in one region and one stage, and holds no `ipu_copy`. Its ops keep `ipu` and
  lose `stage`. The call gets the `ipu`, the `stage`, and any `after` constraints between the
  instance and other ops.
- `matmul`, convolutions, normalisations, collectives, host transfers, and dynamic slices and
  updates are **worth** 1000. So is an `opaque` that a word of its name shows to be a product, a
  convolution, a normalisation, attention or a recurrent layer. A call is worth nothing, and any
  other op 0.1. A body has at least two ops, and its worth without the bodies nested in it exceeds
  `threshold`.
- Where repeats overlap, the one with the largest saving wins (ops removed less calls added), and
  then the one with the most instances.

A function is named after the values of its first instance. Your own dotted attributes stay on the
body where all instances agree, and otherwise go to each call: `my.note` on the third op becomes
`op2.my.note`.

So that `verify-alias` still passes, the pass declines an instance that writes storage which two
of its inputs share, and an op without results that only the text orders against a write.
`--remarks` lists those, each body with its size and instances, and the largest repeats that are
worth too little.

PopART compares floats to six decimals, lets a match span stages, compares loops by the name of
their body, and finds only what is contiguous in one schedule.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4x4xf32>, %w0: tensor<4x4xf32>, %w1: tensor<4x4xf32>) {
  %l0.product = matmul(%x, %w0)
  %l0.scaled = scale(%l0.product) {factor = 0.5}
  %l0.out = relu(%l0.scaled)
  %l1.product = matmul(%l0.out, %w1)
  %l1.scaled = scale(%l1.product) {factor = 0.5}
  %l1.out = relu(%l1.scaled)
  return %l1.out
}";

/// The most notes on one remark, and the most remarks on repeats that are worth too little.
const MOST_LISTED: usize = 8;

struct Facts {
    /// Absent when no op is in-place.
    aliases: Option<Rc<AliasAnalysis>>,
    dependences: Rc<Dependences>,
    equality: Rc<ReplicaEquality>,
    /// The ops that no instance may hold.
    is_pinned: Table<OpId, bool>,
}

struct Findings {
    listing: Listing,
    choice: Choice,
    /// The first op of each instance that was declined for its inputs, with those.
    entangled: BTreeMap<OpId, [ValueId; 2]>,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let facts = analyse(module, context);
    let mut found = search(module, &facts, Order::Canonical, context);
    // The canonical order can split what the text had in one piece, mostly in a first or last layer.
    if found.listing.is_reordered && Budget::SECOND_ORDER.covers(found.listing.ops.len()) {
        let in_text = search(module, &facts, Order::Text, context);
        let merit = |found: &Findings| (found.choice.saving, !found.choice.repeats.is_empty());
        if merit(&in_text) >= merit(&found) {
            found = in_text;
        }
    }
    explain_declined(module, &found, context);

    let Findings { listing, choice: Choice { repeats, .. }, .. } = &found;
    let functions = outline(module, &facts.dependences, listing, repeats);
    for (&function, repeat) in functions.iter().zip(repeats) {
        context.remark(|| describe_body(module, listing, repeat, function));
    }
    context.count("bodies made", repeats.len());
    context.count("calls made", repeats.iter().map(|repeat| repeat.instances.len()).sum());
    Ok(())
}

fn analyse(module: &Module, context: &mut Context<'_>) -> Facts {
    let aliases = module.has_writes().then(|| context.analysis::<AliasAnalysis>(module));
    let (dependences, equality) = (context.analysis(module), context.analysis(module));
    let mut is_pinned = limits::pinned_ops(module);
    if let Some(aliases) = &aliases {
        for op in limits::ordered_by_text_alone(module, aliases, &dependences) {
            is_pinned[op] = true;
            context.remark(|| {
                module.remark(op, "not outlined: only the text orders it against a write")
            });
        }
    }
    Facts { aliases, dependences, equality, is_pinned }
}

fn search(module: &Module, facts: &Facts, order: Order, context: &Context<'_>) -> Findings {
    let listing = Listing::new(module, facts, order);
    let mut entangled = BTreeMap::new();
    let mut admits = |window: Range<u32>| {
        let Some(aliases) = &facts.aliases else { return true };
        let inputs = limits::entangled_inputs(module, aliases, &listing, window.clone());
        entangled.extend(inputs.map(|inputs| (listing.op(window.start), inputs)));
        inputs.is_none()
    };
    let rules = Rules {
        least_worth: least_worth_above(context.option("threshold")),
        admits: &mut admits,
        most_below_threshold: if context.wants_remarks { MOST_LISTED } else { 0 },
    };
    let choice = repeats::choose(&listing.sequence, rules);
    Findings { listing, choice, entangled }
}

fn least_worth_above(threshold: f64) -> u64 {
    // The product is rounded, so it only says where to look.
    let near = (threshold * UNITS_OF_WORTH) as u64;
    let mut worths = near.saturating_sub(1)..=near.saturating_add(2);
    worths.find(|&worth| worth as f64 / UNITS_OF_WORTH > threshold).unwrap_or(u64::MAX)
}

/// Gives the function made of each repeat.
fn outline(
    module: &mut Rewriter<'_>,
    dependences: &Dependences,
    listing: &Listing,
    repeats: &[Repeat],
) -> Vec<FuncId> {
    if repeats.is_empty() {
        return Vec::new();
    }
    let arrangement = Arrangement::new(module, dependences, listing, repeats);
    let interfaces = interface::interfaces(module, listing, repeats);
    let mut extractor = Extractor::new(module, listing);
    let pairs = repeats.iter().zip(&interfaces);
    let functions: Vec<FuncId> =
        pairs.map(|(repeat, interface)| extractor.extract(repeat, interface)).collect();
    let standing = extractor.finish();
    arrangement.apply(module, |start| standing[start as usize].expect("an instance leaves a call"));
    constants::move_into_bodies(module, &functions);
    functions
}

fn describe_body(module: &Module, listing: &Listing, repeat: &Repeat, made: FuncId) -> Diagnostic {
    let size =
        module.walk(module.body(made)).filter(|&op| !module.kind(op).is_terminator()).count();
    let (size, instances) = (count(size, "op"), count(repeat.instances.len(), "instance"));
    let message = format!("outlined `{}`: {size}, {instances}", module.symbol(made));
    remark_on_instances(module, listing, repeat, message)
}

fn remark_on_instances(
    module: &Module,
    listing: &Listing,
    repeat: &Repeat,
    message: String,
) -> Diagnostic {
    let mut first_ops = repeat.instances.iter().map(|&start| listing.op(start));
    let remark = module.remark(first_ops.next().unwrap_or(listing.op(repeat.model)), message);
    let note = |remark: Diagnostic, op| match module.span(op) {
        None => {
            remark.with_note(None, format!("another instance starts at {}", module.describe(op)))
        }
        span => remark.with_note(span, "another instance starts here"),
    };
    first_ops.take(MOST_LISTED).fold(remark, note)
}

fn explain_declined(module: &Module, found: &Findings, context: &mut Context<'_>) {
    let Findings { listing, choice, entangled } = found;
    let threshold: f64 = context.option("threshold");
    for repeat in &choice.below_threshold {
        let ops = listing.ops_in(repeat.window(repeat.model));
        let size = ops.iter().filter(|&&op| !module.kind(op).is_terminator()).count();
        let worth: f64 = ops.iter().map(|&op| f64::from(keys::worth(module, op))).sum();
        let message = format!(
            "not outlined: {} with {} are worth {}, which does not exceed the threshold of {}",
            count(size, "op"),
            count(repeat.instances.len(), "instance"),
            worth / UNITS_OF_WORTH,
            threshold,
        );
        context.remark(|| remark_on_instances(module, listing, repeat, message));
    }
    for (&op, &[a, b]) in entangled {
        context.remark(|| {
            let (first, second) = (module.name(a), module.name(b));
            let why = match a == b {
                true => format!("the storage of `%{first}`, which may repeat an element"),
                false => format!("storage that `%{first}` and `%{second}` share"),
            };
            module.remark(op, format!("not outlined: the instance that starts here writes {why}"))
        });
    }
    if let (true, Some(&op)) = (choice.is_cut_short, listing.ops.first()) {
        context
            .remark(|| module.remark(op, "the search ran out of budget, and repeats may be left"));
    }
}
