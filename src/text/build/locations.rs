//! `loc(...)`.

use super::aliases::Meaning;
use super::{Builder, top};
use crate::ir::{Location, LocationId};
use crate::text::literal;
use crate::text::token::{Lexeme, Token};

#[derive(Clone, Copy)]
pub(in crate::text) enum WrittenLocation {
    /// `None` for one with a mistake in it, which has been reported.
    Known(Option<LocationId>),
    /// As the whole location of something, it may be defined later.
    Alias(Lexeme),
}

#[derive(Default)]
pub(super) struct Pending {
    parts: Vec<Option<LocationId>>,
    /// Each with the offset of what it is the location of. The module has none.
    uses: Vec<(Option<u32>, WrittenLocation)>,
    /// The offset of the last op that was given one.
    last_op: Option<u32>,
}

impl Builder<'_> {
    pub fn define_location(&mut self, name: Lexeme, location: WrittenLocation) {
        let meaning = self.resolve_location(location).map(Meaning::Location);
        self.define_alias(name, meaning);
    }

    /// Gives a location to the argument or the function that `name` names.
    pub fn locate(&mut self, name: Lexeme, location: Option<WrittenLocation>) {
        self.locations.uses.extend(location.map(|location| (Some(name.span.start), location)));
    }

    /// Gives a location to the op that it follows.
    pub fn locate_op(&mut self, keyword: Lexeme, location: WrittenLocation) {
        let op = self.module.last_op(self.regions.current());
        match op.and_then(|op| self.module.header(op).offset) {
            None => self.error(keyword.span, "a location goes after its op"),
            offset if offset == self.locations.last_op => {
                self.error(keyword.span, "this op has a location already; `fused[...]` joins two")
            }
            offset => {
                self.locations.last_op = offset;
                self.locations.uses.push((offset, location));
            }
        }
    }

    pub fn module_location(&mut self, location: Option<WrittenLocation>) {
        self.locations.uses.extend(location.map(|location| (None, location)));
    }

    /// Runs at the end, when every alias is defined.
    pub(super) fn settle_locations(&mut self) {
        for (offset, location) in std::mem::take(&mut self.locations.uses) {
            match (offset, self.resolve_location(location)) {
                (Some(offset), Some(id)) => self.module.raw_locations().set_written(offset, id),
                (None, id) => self.module.raw_locations().of_module = id,
                _ => {}
            }
        }
    }

    fn resolve_location(&mut self, location: WrittenLocation) -> Option<LocationId> {
        match location {
            WrittenLocation::Known(id) => id,
            WrittenLocation::Alias(name) => {
                self.resolve_alias(name.span, "a location", |meaning| match *meaning {
                    Meaning::Location(id) => Some(id),
                    _ => None,
                })
            }
        }
    }

    fn known(&mut self, make: impl FnOnce(&mut Self) -> Option<Location>) -> WrittenLocation {
        let location = make(self);
        WrittenLocation::Known(location.map(|it| self.module.raw_locations().intern(it)))
    }

    fn expect_word(&mut self, word: Lexeme, wanted: &str, form: &str) -> Option<()> {
        let text = word.text(self.text);
        if text != wanted {
            self.error(word.span, format!("expected {form}, found `{text}`"));
        }
        (text == wanted).then_some(())
    }

    pub fn unknown_location(&mut self, word: Lexeme) -> WrittenLocation {
        self.known(|this| {
            this.expect_word(word, "unknown", "`unknown` or a name in quotes")?;
            Some(Location::Unknown)
        })
    }

    pub fn name_location(
        &mut self,
        name: Lexeme,
        inner: Option<WrittenLocation>,
    ) -> WrittenLocation {
        self.known(|this| {
            let name = this.or_report(literal::string(this.text, name.range()))?;
            let inner = match inner {
                Some(inner) => Some(this.resolve_location(inner)?),
                None => None,
            };
            Some(Location::Name(name.into(), inner))
        })
    }

    /// `numbers` are the line and the column, and then those of the end.
    pub fn file_location(&mut self, file: Lexeme, numbers: [Option<Lexeme>; 4]) -> WrittenLocation {
        self.known(|this| {
            let file = this.or_report(literal::string(this.text, file.range()))?;
            let complaint = "a line or a column must be an integer from 0 to 2^32 - 1";
            let read =
                |number: Lexeme| literal::integer::<u32>(this.text, number.range(), complaint);
            let [line, column, end_line, end_column] =
                numbers.map(|number| number.map(read).transpose());
            let mut position =
                format!("{}:{}", this.or_report(line)??, this.or_report(column)?.unwrap_or(0));
            if let Some(end_column) = this.or_report(end_column)? {
                let end_line = this.or_report(end_line)?.map(|line| line.to_string());
                position += &format!(" to {}:{end_column}", end_line.unwrap_or_default());
            }
            Some(Location::File(file.into(), position.into()))
        })
    }

    pub fn call_site(
        &mut self,
        [word, at]: [Lexeme; 2],
        [callee, caller]: [WrittenLocation; 2],
    ) -> WrittenLocation {
        self.known(|this| {
            this.expect_word(word, "callsite", "`callsite` or a name in quotes")?;
            this.expect_word(at, "at", "`at`")?;
            Some(Location::CallSite([
                this.resolve_location(callee)?,
                this.resolve_location(caller)?,
            ]))
        })
    }

    pub fn location_part(&mut self, part: WrittenLocation) {
        let part = self.resolve_location(part);
        self.locations.parts.push(part);
    }

    /// After `fused<`, the metadata is on the stack of values.
    pub fn fused_location(&mut self, word: Lexeme, parts: u32) -> WrittenLocation {
        self.known(|this| {
            let parts = this.locations.parts.drain(top(&this.locations.parts, parts)..);
            let parts: Option<Box<[LocationId]>> = parts.collect();
            let metadata = match word.token {
                Token::Fused => Some(this.pop_value()?.attr),
                _ => this.expect_word(word, "fused", "`fused`").map(|()| None)?,
            };
            Some(Location::Fused(metadata, parts?))
        })
    }
}
