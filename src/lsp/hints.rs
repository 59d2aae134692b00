//! Inlay hints: the types that the text leaves out, and the placement that an op inherits.

use gen_lsp_types::{self as lsp, InlayHint, InlayHintKind};

use super::describe;
use super::document::Document;
use super::part::Part;
use super::text::Text;
use crate::ir::{FuncId, OpId, OpKind};
use crate::text::{Lexeme, Statement, StatementKind, Token};

pub(super) fn hints(document: &Document, range: lsp::Range) -> Vec<InlayHint> {
    let (text, shown, mut hints) = (&document.text, document.text.offsets(range), Vec::new());
    for part in document.parts() {
        for statement in &part.map.statements {
            let span = statement.span.range();
            if span.start <= shown.end && shown.start <= span.end {
                Hinter { part, statement, hints: &mut hints }.statement();
            }
        }
    }
    hints.retain(|hint| (shown.start..=shown.end).contains(&hint.offset));
    hints.sort_by_key(|hint| hint.offset);
    hints.into_iter().map(|hint| hint.convert(text)).collect()
}

struct Hint {
    offset: usize,
    /// It starts with a space if it needs one.
    label: String,
    kind: Option<InlayHintKind>,
    /// Whether it is valid text, which a double click may insert.
    can_insert: bool,
}

impl Hint {
    fn convert(self, text: &Text) -> InlayHint {
        InlayHint {
            position: text.position(self.offset),
            label: self.label.trim_start().to_owned().into(),
            kind: self.kind,
            padding_left: Some(self.label.starts_with(' ')),
            text_edits: self
                .can_insert
                .then(|| vec![text.edit(self.offset..self.offset, self.label)]),
            tooltip: None,
            padding_right: None,
            data: None,
        }
    }
}

struct Hinter<'a> {
    part: &'a Part,
    statement: &'a Statement,
    hints: &'a mut Vec<Hint>,
}

impl Hinter<'_> {
    fn statement(&mut self) {
        match self.statement.kind {
            StatementKind::Function(function) => self.function_results(function),
            StatementKind::Op(op)
                if self.part.op_kind(self.statement) == Some(self.part.module.kind(op)) =>
            {
                self.placement(op);
                self.op_results(op);
                self.loop_arguments(op);
            }
            _ => {}
        }
    }

    fn type_hint(&mut self, offset: usize, label: String, can_insert: bool) {
        self.hints.push(Hint { offset, label, kind: Some(InlayHintKind::Type), can_insert });
    }

    /// The end of the last token before the first that `stops`, of those in no bracket.
    fn end_before(&self, stops: impl Fn(&Lexeme) -> bool) -> usize {
        let outer = self.part.map.outer_lexemes(self.statement);
        let last = outer.take_while(|lexeme| !stops(lexeme)).last();
        last.map_or(self.statement.name, |last| last.span).range().end
    }

    fn has(&self, token: Token) -> bool {
        self.part.map.outer_lexemes(self.statement).any(|lexeme| lexeme.token == token)
    }

    fn function_results(&mut self, function: FuncId) {
        let results = describe::results(self.part, function);
        if !results.is_empty() && !self.has(Token::Arrow) && self.has(Token::CloseParen) {
            let end =
                self.end_before(|it| matches!(it.token, Token::Attributes | Token::OpenBrace));
            self.type_hint(end, results, true);
        }
    }

    fn op_results(&mut self, op: OpId) {
        let results = self.part.module.results(op);
        if !results.is_empty()
            && !self.has(Token::Colon)
            && let Some(types) = self.part.type_list(results)
        {
            self.type_hint(
                self.end_before(|it| it.token == Token::Loc),
                format!(" : {types}"),
                true,
            );
        }
    }

    /// What a loop carries and captures. The generic form writes their types.
    fn loop_arguments(&mut self, op: OpId) {
        let module = &self.part.module;
        let is_custom = !self.part.text(self.statement.name).starts_with('"');
        let (OpKind::Loop, &[body], true) = (module.kind(op), module.regions(op), is_custom) else {
            return;
        };
        for &argument in module.arguments(body).iter().skip(1) {
            if let (Some(name), Some(ty)) =
                (module.value_span(argument), self.part.type_of(argument))
            {
                self.type_hint(name.range().end, format!(": {ty}"), false);
            }
        }
    }

    fn placement(&mut self, op: OpId) {
        let module = &self.part.module;
        let own = module.placement(op);
        let all = self.part.placements().of(op).fitted_to(module.kind(op));
        let fields = [("ipu", own.ipu, all.ipu), ("stage", own.stage, all.stage)];
        let inherited = fields.into_iter().filter(|(_, own, _)| own.is_none());
        let entries: Vec<String> =
            inherited.filter_map(|(name, _, value)| Some(format!("{name} = {}", value?))).collect();
        if !entries.is_empty() && !module.is_placeless(op) {
            let offset =
                self.end_before(|it| matches!(it.token, Token::After | Token::Colon | Token::Loc));
            let label = format!(" {{{}}}", entries.join(", "));
            self.hints.push(Hint { offset, label, kind: None, can_insert: false });
        }
    }
}
