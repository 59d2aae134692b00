//! Ops in MLIR's generic form, where attributes say what the other form says with clauses.

use super::{Builder, Tail, top};
use crate::base::count;
use crate::ir::{After, Attr, Attrs, AttrsId, ElemType, LoopForm, OpKind, TripsForm};
use crate::text::token::Lexeme;

/// What an op's `after`, `segments` and `trips` attributes say.
#[derive(Default)]
struct Structure {
    /// For each of the last operands, whether it is a tied constraint.
    ties: Vec<bool>,
    yielded: [u32; 3],
    form: Option<LoopForm>,
}

impl Builder<'_> {
    pub fn generic_op(
        &mut self,
        results: u32,
        name: Lexeme,
        [operands, regions, operand_types]: [u32; 3],
        mut tail: Tail,
    ) {
        let text = name.text(self.text).trim_matches('"');
        let kind = match text {
            "func.return" => Some(OpKind::Return),
            "func.call" => Some(OpKind::Call),
            _ => self.op_kind(text, name),
        };
        let structure = kind.zip(tail.attrs).and_then(|(kind, attrs)| {
            let read = self.take_structure(kind, attrs, operands, regions);
            read.map_err(|why| self.error(name.span, why)).ok()
        });
        tail.attrs = structure.as_ref().map(|&(attrs, _)| attrs);
        let kind = structure.as_ref().and(kind).unwrap_or(OpKind::Opaque);
        let structure = structure.map(|(_, structure)| structure).unwrap_or_default();

        tail.after = structure.ties.len() as u32;
        let constrained = self.operands.drain(top(&self.operands, tail.after)..);
        self.constraints
            .extend(constrained.zip(structure.ties).map(|(value, tied)| After { value, tied }));
        if results > 0 && tail.types == 0 {
            self.error(name.span, "this op names results, but its type has none");
            tail.attrs = None;
        }
        let regions = self.regions.closed.split_off(top(&self.regions.closed, regions));
        let op = self.finish_op(results, kind, name, operands - tail.after, tail);
        let constraint_types = tail.after.min(operand_types);
        self.types.truncate(top(&self.types, constraint_types));
        self.check_operand_types(op, operand_types - constraint_types, name);
        match (kind, &regions[..]) {
            (OpKind::Loop, &[body]) => {
                self.attach_body(op, structure.form, operands - tail.after, body, name)
            }
            (OpKind::If, &[first, ref second @ ..]) => {
                self.attach_branches(op, first, second.first().copied(), name)
            }
            _ => {
                regions.iter().for_each(|closed| self.module.raw_attach_region(op, closed.region));
                self.note_yield(op, structure.yielded, name);
            }
        }
    }

    fn take_structure(
        &mut self,
        kind: OpKind,
        id: AttrsId,
        operands: u32,
        regions: u32,
    ) -> Result<(AttrsId, Structure), String> {
        let (allowed, takes) = match kind {
            OpKind::Loop => (1..=1, "1 region"),
            OpKind::If => (1..=2, "1 or 2 regions"),
            _ => (0..=0, "no region"),
        };
        if !allowed.contains(&regions) {
            return Err(format!("`{kind}` takes {takes}, but has {regions}"));
        }
        let written = self.module.attrs_by_id(id);
        let mut structure = Structure::default();
        if !matches!(kind, OpKind::Loop | OpKind::Yield | OpKind::Return | OpKind::Opaque)
            && !written.has("after")
        {
            return Ok((id, structure));
        }
        let mut attrs = written.clone();
        if let Some(after) = attrs.remove("after") {
            let ties = counts(&after).filter(|ties| {
                ties.len() <= operands as usize && ties.iter().all(|&tied| tied <= 1)
            });
            let ties = ties.ok_or("`after` must have a 0 or a 1 for each of the last operands")?;
            structure.ties = ties.into_iter().map(|tied| tied == 1).collect();
        }
        let operands = operands - structure.ties.len() as u32;
        match kind {
            OpKind::Loop => structure.form = Some(take_loop_form(&mut attrs, operands)?),
            OpKind::Yield => {
                structure.yielded = take_segments(&mut attrs, operands)?.unwrap_or([operands, 0, 0])
            }
            // The printer renamed an opaque op's own `after` attribute.
            OpKind::Opaque => {
                attrs = attrs
                    .remove("graph.after")
                    .into_iter()
                    .fold(attrs, |attrs, own| attrs.with("after", own))
            }
            _ => {}
        }
        if kind.is_terminator() && !(attrs.is_empty() && structure.ties.is_empty()) {
            return Err(format!("`{kind}` takes no attributes"));
        }
        Ok((self.module.intern_attrs(attrs), structure))
    }
}

fn counts(list: &Attr) -> Option<Vec<u32>> {
    list.as_list()?.iter().map(|entry| entry.as_int()?.try_into().ok()).collect()
}

fn take_segments<const N: usize>(
    attrs: &mut Attrs,
    operands: u32,
) -> Result<Option<[u32; N]>, String> {
    let Some(written) = attrs.remove("segments") else { return Ok(None) };
    let segments = counts(&written).and_then(|counts| <[u32; N]>::try_from(counts).ok());
    match segments {
        Some(segments)
            if segments.iter().map(|&length| u64::from(length)).sum::<u64>()
                == u64::from(operands) =>
        {
            Ok(Some(segments))
        }
        _ => Err(format!(
            "`segments` must be {N} counts that add up to the op's {}",
            count(operands as usize, "operand")
        )),
    }
}

fn take_loop_form(attrs: &mut Attrs, operands: u32) -> Result<LoopForm, String> {
    let segments = take_segments(attrs, operands)?.ok_or(
        "a loop needs `segments`: its numbers of trip, condition, carried and captured operands",
    )?;
    let [counts @ 0..=1, conditions @ 0..=1, carried, _] = segments else {
        return Err("a loop has at most one trip count and one condition".to_owned());
    };
    let trips = match (attrs.remove("trips"), counts) {
        (None, 0) => TripsForm::Unbounded,
        (None, _) => TripsForm::Operand,
        (Some(Attr::Int(trips @ 0..)), 0) => TripsForm::Literal(trips as u64),
        // A count of 2^63 or more, which no integer attribute holds.
        (Some(Attr::Dense(trips)), 0) if trips.is_splat() && trips.ty().elem() == ElemType::U64 => {
            TripsForm::Literal(trips.stored().bits(0))
        }
        _ => {
            return Err("`trips` must be an integer that is not negative, on a loop with no trip \
                        operand"
                .to_owned());
        }
    };
    Ok(LoopForm { trips, has_condition: conditions == 1, carried: carried as usize })
}
