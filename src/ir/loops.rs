//! A typed view of a loop, which pairs its operands, arguments, yields and results.
//!
//! The four lists are laid out as below. Only this file and the parser know that.
//!
//! ```text
//! operands    count?  condition?  carried...  captured...
//! arguments   index   condition?  carried...  captured...
//! yields                          carried...  scans...     condition?
//! results                         carried...  scans...
//! ```

use super::{Def, Module, OpId, OpKind, Owner, RegionId, ValueId};

/// How a loop's lists divide. The lengths of the lists give the rest.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(crate) struct LoopForm {
    pub trips: TripsForm,
    pub has_condition: bool,
    pub carried: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(crate) enum TripsForm {
    #[default]
    Unbounded,
    Literal(u64),
    Operand,
}

/// A loop's `to`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Trips {
    /// It has only a `while`.
    Unbounded,
    /// `to 10`.
    Literal(u64),
    /// `to %n`.
    Value(ValueId),
}

/// A loop's `while(%argument = %initial)`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Condition {
    /// Tested before the first iteration.
    pub initial: ValueId,
    /// Its name in the body.
    pub argument: ValueId,
    /// Tested before the next iteration.
    pub yielded: ValueId,
}

/// One `carry(%argument = %initial)`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Carried {
    /// Copied in before the first iteration.
    pub initial: ValueId,
    /// Its name in the body.
    pub argument: ValueId,
    /// Copied for the next iteration.
    pub yielded: ValueId,
    /// What it is after the last.
    pub result: ValueId,
}

/// One `capture(%argument = %outer)`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Capture {
    /// The value outside the loop.
    pub outer: ValueId,
    /// Its name in the body. It is the same storage.
    pub argument: ValueId,
}

/// One `scan(%yielded)`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Scan {
    /// One row.
    pub yielded: ValueId,
    /// All the rows.
    pub result: ValueId,
}

/// The parts of a loop at one moment. Change them with
/// [`Rewriter::edit_loop`](crate::Rewriter::edit_loop).
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Loop {
    /// The `loop` op.
    pub op: OpId,
    /// Its body.
    pub body: RegionId,
    /// The number of the iteration, a `tensor<i64>`.
    pub index: ValueId,
    /// Its `to`.
    pub trips: Trips,
    /// Its `while`.
    pub condition: Option<Condition>,
    /// Its `carry`.
    pub carried: Vec<Carried>,
    /// Its `capture`.
    pub captures: Vec<Capture>,
    /// The `scan` of its `yield`.
    pub scans: Vec<Scan>,
}

impl Loop {
    /// The position in [`carried`](Self::carried) of the first that `value` is any part of.
    pub fn carried_position(&self, value: ValueId) -> Option<usize> {
        self.carried
            .iter()
            .position(|c| [c.initial, c.argument, c.yielded, c.result].contains(&value))
    }

    /// The position in [`captures`](Self::captures) of the first that `value` is either side of.
    pub fn capture_position(&self, value: ValueId) -> Option<usize> {
        self.captures.iter().position(|capture| [capture.outer, capture.argument].contains(&value))
    }

    /// The position in [`scans`](Self::scans) of the first that `value` is either side of.
    pub fn scan_position(&self, value: ValueId) -> Option<usize> {
        self.scans.iter().position(|scan| [scan.yielded, scan.result].contains(&value))
    }

    pub(crate) fn form(&self) -> LoopForm {
        let trips = match self.trips {
            Trips::Unbounded => TripsForm::Unbounded,
            Trips::Literal(count) => TripsForm::Literal(count),
            Trips::Value(_) => TripsForm::Operand,
        };
        LoopForm { trips, has_condition: self.condition.is_some(), carried: self.carried.len() }
    }

    pub(crate) fn operands(&self) -> Vec<ValueId> {
        let count = if let Trips::Value(count) = self.trips { Some(count) } else { None };
        let head = count.into_iter().chain(self.condition.map(|condition| condition.initial));
        let carried = self.carried.iter().map(|carried| carried.initial);
        head.chain(carried).chain(self.captures.iter().map(|capture| capture.outer)).collect()
    }

    pub(crate) fn arguments(&self) -> Vec<ValueId> {
        let head =
            std::iter::once(self.index).chain(self.condition.map(|condition| condition.argument));
        let carried = self.carried.iter().map(|carried| carried.argument);
        head.chain(carried).chain(self.captures.iter().map(|capture| capture.argument)).collect()
    }

    pub(crate) fn yields(&self) -> Vec<ValueId> {
        let carried = self.carried.iter().map(|carried| carried.yielded);
        let scans = self.scans.iter().map(|scan| scan.yielded);
        carried.chain(scans).chain(self.condition.map(|condition| condition.yielded)).collect()
    }

    pub(crate) fn results(&self) -> Vec<ValueId> {
        let carried = self.carried.iter().map(|carried| carried.result);
        carried.chain(self.scans.iter().map(|scan| scan.result)).collect()
    }
}

impl Module {
    pub(crate) fn loop_form(&self, body: RegionId) -> LoopForm {
        self.regions[body].form
    }

    /// Each operand of a loop but its count, with the argument that it gives a value to.
    pub(crate) fn loop_bindings(&self, op: OpId) -> impl Iterator<Item = (ValueId, ValueId)> {
        let body = self.regions(op)[0];
        let count = usize::from(self.loop_form(body).trips == TripsForm::Operand);
        self.operands(op)[count..].iter().copied().zip(self.arguments(body)[1..].iter().copied())
    }

    /// The operand that gives a value to the argument with an index. The loop's index has none.
    pub(crate) fn loop_operand_for(&self, op: OpId, argument: usize) -> Option<ValueId> {
        let count = usize::from(matches!(self.trips(op), Trips::Value(_)));
        Some(self.operands(op)[count + argument.checked_sub(1)?])
    }

    /// The operands that decide whether an op's regions run: a count and a condition.
    pub(crate) fn controls(&self, op: OpId) -> &[ValueId] {
        let count = match (self.kind(op), self.regions(op)) {
            (OpKind::Loop, &[body]) => {
                let form = self.loop_form(body);
                usize::from(form.trips == TripsForm::Operand) + usize::from(form.has_condition)
            }
            (kind, _) => usize::from(kind == OpKind::If),
        };
        &self.operands(op)[..count]
    }

    /// How many of an op's last operands are captures.
    pub(crate) fn capture_count(&self, op: OpId) -> usize {
        let (OpKind::Loop, &[body]) = (self.kind(op), self.regions(op)) else { return 0 };
        let form = self.loop_form(body);
        self.arguments(body).len() - 1 - usize::from(form.has_condition) - form.carried
    }

    /// Whether an operand is what a loop's carried value starts as.
    pub(crate) fn is_initial(&self, op: OpId, operand: usize) -> bool {
        self.kind(op) == OpKind::Loop
            && (self.controls(op).len()..self.operands(op).len() - self.capture_count(op))
                .contains(&operand)
    }

    /// The parts of a `loop`; `None` for any other op. The cost is linear in their number.
    pub fn as_loop(&self, op: OpId) -> Option<Loop> {
        let body = (self.kind(op) == OpKind::Loop).then(|| self.regions(op)[0])?;
        let form = self.loop_form(body);
        let mut bindings = self.loop_bindings(op);
        let mut outputs = self.yielded(body).iter().copied().zip(self.results(op).iter().copied());
        let condition =
            form.has_condition.then(|| bindings.next().zip(self.yielded(body).last())).flatten();
        let carried = bindings.by_ref().take(form.carried).zip(outputs.by_ref());
        Some(Loop {
            op,
            body,
            index: self.arguments(body)[0],
            trips: self.trips(op),
            condition: condition.map(|((initial, argument), &yielded)| Condition {
                initial,
                argument,
                yielded,
            }),
            carried: carried
                .map(|((initial, argument), (yielded, result))| Carried {
                    initial,
                    argument,
                    yielded,
                    result,
                })
                .collect(),
            captures: bindings.map(|(outer, argument)| Capture { outer, argument }).collect(),
            scans: outputs.map(|(yielded, result)| Scan { yielded, result }).collect(),
        })
    }

    /// The outer value that a capture stands for, through any number of loops; else the value
    /// itself.
    pub(crate) fn behind_captures(&self, mut value: ValueId) -> ValueId {
        while let Some(outer) = self.captured(value) {
            value = outer;
        }
        value
    }

    /// What a loop's capture stands for just outside that loop.
    pub(crate) fn captured(&self, value: ValueId) -> Option<ValueId> {
        let Def::Argument(body, index) = self.def(value) else { return None };
        let Owner::Op(op) = self.owner(body) else { return None };
        let form = self.loop_form(body);
        let is_capture = index > usize::from(form.has_condition) + form.carried;
        is_capture.then(|| self.loop_operand_for(op, index))?
    }

    pub(crate) fn trips(&self, op: OpId) -> Trips {
        match self.loop_form(self.regions(op)[0]).trips {
            TripsForm::Unbounded => Trips::Unbounded,
            TripsForm::Literal(count) => Trips::Literal(count),
            TripsForm::Operand => Trips::Value(self.operands(op)[0]),
        }
    }

    /// Whether every scan of a loop has exactly this many rows.
    pub(crate) fn scans_have_rows(&self, op: OpId, rows: u64) -> bool {
        let scans = &self.results(op)[self.loop_form(self.regions(op)[0]).carried..];
        scans.iter().all(|&scan| self.ty(scan).shape().first() == Some(&(rows as usize)))
    }

    /// A loop's count, when it is a literal or a `constant`. A `while` may end the loop sooner.
    pub(crate) fn constant_trips(&self, op: OpId) -> Option<u64> {
        match self.trips(op) {
            Trips::Unbounded => None,
            Trips::Literal(count) => Some(count),
            Trips::Value(count) => Some(self.constant_integer(count)?.max(0) as u64),
        }
    }
}
