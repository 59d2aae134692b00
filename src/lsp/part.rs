//! One `// -----` part of a document, parsed as far as it could be.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use crate::analysis::{Analyses, Placements};
use crate::base::{Diagnostic, Source, Span};
use crate::ir::{FuncId, Module, OpKind, Placement, Type, ValueId};
use crate::text::{LazyMap, Lexeme, Parse, Statement, StatementKind, op_named, parse_tolerantly};

/// Each syntax error costs one more parse, and nobody reads this many.
const ERROR_LIMIT: usize = 200;

pub(super) struct Part {
    pub range: Range<usize>,
    /// It may have errors, so ask for types with [`Part::type_of`].
    pub module: Module,
    pub map: LazyMap,
    /// Whether the parser got to its end.
    pub is_complete: bool,
    is_verified: bool,
    placements: OnceCell<Rc<Placements>>,
}

impl Part {
    pub fn parse(source: &Arc<Source>, range: Range<usize>) -> (Self, Vec<Diagnostic>) {
        let Parse { module, map, errors, is_complete } =
            parse_tolerantly(source, range.clone(), ERROR_LIMIT);
        let (is_verified, placements) = (errors.is_empty(), OnceCell::new());
        (Self { range, module, map, is_complete, is_verified, placements }, errors)
    }

    /// The whole document's text.
    pub fn source(&self) -> &str {
        self.module.source().text()
    }

    pub fn text(&self, span: Span) -> &str {
        &self.source()[span.range()]
    }

    /// The tokens that a cursor is in or next to, the later first.
    pub fn lexemes_at(&self, offset: usize) -> impl Iterator<Item = Lexeme> {
        let started = &self.map.lexemes[..self.map.lexemes_before(offset + 1)];
        started.iter().rev().copied().take_while(move |lexeme| offset <= lexeme.range().end)
    }

    /// The op that a statement names, even if the rest of it is broken.
    pub fn op_kind(&self, statement: &Statement) -> Option<OpKind> {
        let parsed = match statement.kind {
            StatementKind::Op(op) => Some(self.module.kind(op)).filter(|&it| it != OpKind::Opaque),
            StatementKind::InRule => None,
            _ => return None,
        };
        parsed.or_else(|| op_named(self.text(statement.name).trim_matches('"')))
    }

    /// `None` where an error has left it unknown.
    pub fn type_of(&self, value: ValueId) -> Option<&Type> {
        Some(self.module.type_by_id(self.module.known_type(value)?))
    }

    /// The types of some values with commas between them, if all are known.
    pub fn type_list(&self, values: &[ValueId]) -> Option<String> {
        let types = values.iter().map(|&value| Some(self.type_of(value)?.to_string()));
        Some(types.collect::<Option<Vec<_>>>()?.join(", "))
    }

    /// Nothing if it has no `return`.
    pub fn returned(&self, function: FuncId) -> &[ValueId] {
        let last = self.module.last_op(self.module.body(function));
        let end = last.filter(|&op| self.module.kind(op) == OpKind::Return);
        end.map_or(&[], |end| self.module.operands(end))
    }

    /// With errors, this knows only what ops inherit.
    pub fn placements(&self) -> &Placements {
        self.placements.get_or_init(|| match self.is_verified {
            true => Analyses::default().get(&self.module),
            false => Rc::new(Placements::inherited(&self.module)),
        })
    }

    /// The IPU that holds a value and the stage that makes it, as far as they are known.
    pub fn home(&self, value: ValueId) -> Placement {
        let (module, producer) = (&self.module, self.module.producer(value));
        let of_producer = producer.filter(|&op| !module.is_placeless(op));
        let made_at = of_producer.map_or(Placement::NONE, |op| self.placements().of(op));
        match producer.map(|op| module.kind(op)) {
            _ if self.is_verified => self.placements().home(value).unwrap_or_default(),
            None | Some(OpKind::IpuCopy) => {
                Placement { ipu: module.producing_ipu(value), stage: None }
            }
            Some(_) => made_at,
        }
    }
}
