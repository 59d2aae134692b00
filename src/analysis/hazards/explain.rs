//! Puts a hazard into words: both ops, the cycles in which they meet, and the ways out.

use super::{Event, Hazard, Subject};
use crate::analysis::Access;
use crate::base::Diagnostic;
use crate::ir::Module;

impl Subject<'_> {
    pub(super) fn name(self, module: &Module) -> String {
        match self {
            Self::Storage(value, _)
            | Self::Data(value)
            | Self::Carried(value)
            | Self::Condition(value) => {
                format!("`%{}`", module.name(value))
            }
            Self::Stream(Some(name)) => format!("the stream {name}"),
            Self::Stream(None) => "the order of `opaque` side effects".to_owned(),
            Self::Constraint => "an `after`".to_owned(),
        }
    }

    /// What each of the two ops does to it.
    fn verbs(self) -> [&'static str; 2] {
        let verb = |access| if access == Access::Write { "overwrites" } else { "reads" };
        match self {
            Self::Storage(_, accesses) => accesses.map(verb),
            Self::Stream(_) => ["uses", "uses"],
            Self::Data(_) => ["makes", "uses"],
            Self::Carried(_) | Self::Condition(_) => ["needs", "gives"],
            Self::Constraint => ["is named by", "has"],
        }
    }

    fn help(self, is_across: bool) -> &'static str {
        match self {
            Self::Storage(..) if is_across => {
                "accumulate the updates and apply them after the loop; or take a snapshot with \
                 `identity` in the stage that writes, and read that; or, if an earlier stage may read \
                 old contents, write `{variable, stale}`"
            }
            Self::Stream(_) if is_across => {
                "use it in one stage only, or give each stage its own stream"
            }
            Self::Carried(_) => "make and overwrite it no later than the stage that first uses it",
            Self::Condition(_) => {
                "make the next condition in the loop's first stage, or use a count"
            }
            _ => {
                "stages run from the lowest, so give the second op a stage no lower than the first's"
            }
        }
    }
}

impl Hazard<'_> {
    pub(super) fn explain(&self, module: &Module) -> Diagnostic {
        let ([first, second], verbs) = (self.events, self.subject.verbs());
        let stage = |event: Event| module.stage_as_written(event.op, event.stage);
        let (this, that) = (module.describe(second.op), module.describe(first.op));
        let name = self.subject.name(module);
        let message = match self.subject {
            Subject::Condition(_) => format!(
                "hazard: the next condition {name} is made in stage {}, but is needed when stage {} starts again",
                stage(second),
                stage(first)
            ),
            Subject::Constraint => format!(
                "hazard: {this} in stage {} must come `after` {that}, which is in stage {}",
                stage(second),
                stage(first)
            ),
            _ => format!(
                "hazard: {this} {} {name} in stage {}, and {that} {} it in stage {}",
                verbs[1],
                stage(second),
                verbs[0],
                stage(first)
            ),
        };
        let note = match self.across {
            Some((_, first_stage)) => {
                let early = usize::from(second.stage < first.stage);
                let cycle = |index: usize| u32::from(self.events[index].stage - first_stage);
                let (sooner, later) = (cycle(early) + 1, cycle(1 - early));
                format!(
                    "iteration 1 {} it in cycle {sooner}, {}before iteration 0 {} it in cycle {later}",
                    verbs[early],
                    if sooner == later { "just " } else { "" },
                    verbs[1 - early]
                )
            }
            None => format!(
                "this comes first in the text, but runs in cycle {}, after the other in cycle {}",
                first.stage, second.stage
            ),
        };
        let error = module.error(second.op, message).with_note(module.span(first.op), note);
        error.with_help(self.subject.help(self.across.is_some()))
    }
}
