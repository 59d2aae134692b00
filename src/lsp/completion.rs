//! What may be typed at the cursor.

use std::ops::Range;

use gen_lsp_types::{
    CompletionItem, CompletionItemKind as Kind, CompletionList, InsertTextFormat, Position,
};

use super::context::Context;
use super::describe;
use super::document::Document;
use super::names::{GLOBAL_SIGILS, Name, globals};
use super::part::Part;
use super::run_line::{self, PassWord};
use crate::dialect::{AttrKind, FIELDS};
use crate::ir::{ElemType, OpKind};
use crate::passes::Pass;
use crate::text::{Lexeme, StatementKind, Token};

/// Of more values than this, the editor gets the nearest, and asks again as the user types.
const MOST_VALUES: usize = 500;

pub(super) fn complete(
    document: &Document,
    position: Position,
    passes: &[&'static Pass],
    has_snippets: bool,
) -> CompletionList {
    let (part, offset) = document.locate(position);
    let line = &part.source()[document.text.line_around(offset).start..offset];
    let (start, mut items) = if let Some(word) = run_line::word_at(&document.text, offset, passes) {
        (word.range.start, pass_items(&word, passes))
    } else if is_in_comment_or_literal(part, offset - line.len()..offset) {
        (offset, Vec::new())
    } else if let Some(typed) = partial_elem_type(line) {
        (offset - typed.len(), elem_types())
    } else {
        let name = line.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_.$-".contains(c));
        let rest = name.strip_suffix('%').or(name.strip_suffix(GLOBAL_SIGILS)).unwrap_or(name);
        let word = offset - line.len() + rest.len()..offset;
        (word.start, Completer { part, word, has_snippets }.items())
    };
    let is_incomplete = items.len() > MOST_VALUES;
    items.truncate(MOST_VALUES);
    for (rank, item) in items.iter_mut().enumerate() {
        let text = item.insert_text.take().unwrap_or_else(|| item.label.clone());
        item.text_edit = Some(document.text.edit(start..offset, text).into());
        item.sort_text = Some(format!("{rank:03}"));
    }
    CompletionList { is_incomplete, items, ..CompletionList::default() }
}

/// `line` ends at the cursor.
fn is_in_comment_or_literal(part: &Part, line: Range<usize>) -> bool {
    let last = part.map.lexemes[..part.map.lexemes_before(line.end)].last();
    let end = last.map_or(0, |last| last.range().end).max(line.start);
    let is_open_string = |last: &Lexeme| {
        last.token == Token::Invalid && part.text(last.span).starts_with('"') && end == line.end
    };
    match part.source().get(end..line.end) {
        Some(blanks) => blanks.contains("//") || last.is_some_and(is_open_string),
        None => last.is_some_and(|last| matches!(last.token, Token::String | Token::Dense)),
    }
}

/// The `f3` of `tensor<2x3xf3`.
fn partial_elem_type(line: &str) -> Option<&str> {
    let (_, inside) = line.rsplit_once("tensor<")?;
    let typed = inside.rsplit('x').next()?;
    let is_type = inside.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (is_type && !typed.starts_with(|c: char| c.is_ascii_digit())).then_some(typed)
}

fn item(label: impl Into<String>, kind: Kind) -> CompletionItem {
    CompletionItem { label: label.into(), kind: Some(kind), ..CompletionItem::default() }
}

fn documented(item: CompletionItem, text: Option<String>) -> CompletionItem {
    CompletionItem { documentation: text.map(|text| describe::markdown(text).into()), ..item }
}

fn keywords(words: &[&str]) -> Vec<CompletionItem> {
    words.iter().map(|&word| item(word, Kind::Keyword)).collect()
}

fn elem_types() -> Vec<CompletionItem> {
    ElemType::ALL.map(|elem| item(elem.name(), Kind::TypeParameter)).into()
}

fn pass_items(word: &PassWord, passes: &[&'static Pass]) -> Vec<CompletionItem> {
    let Some(pass) = word.within else {
        let pass_item = |pass: &&Pass| CompletionItem {
            detail: Some(pass.summary.to_owned()),
            ..documented(item(pass.name, Kind::Module), Some(describe::pass(pass)))
        };
        return passes.iter().map(pass_item).collect();
    };
    let options = pass.options.iter().map(|option| CompletionItem {
        insert_text: Some(format!("{}=", option.name)),
        ..documented(item(option.name, Kind::Property), Some(option.help.to_owned()))
    });
    options.collect()
}

/// Completes a word of the program.
struct Completer<'p> {
    part: &'p Part,
    /// As far as the cursor, with its sigil.
    word: Range<usize>,
    has_snippets: bool,
}

impl Completer<'_> {
    fn typed(&self) -> &str {
        &self.part.source()[self.word.clone()]
    }

    /// Whether the word goes on to one of some characters, so that it needs nothing added.
    fn is_followed_by(&self, character: char) -> bool {
        let rest = &self.part.source()[self.word.end..];
        rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_. ".contains(c))
            .starts_with(character)
    }

    fn items(&self) -> Vec<CompletionItem> {
        let Some(context) = Context::at(self.part, self.word.start) else {
            return self.statement_starts();
        };
        let is_op = matches!(context.statement.kind, StatementKind::Op(_) | StatementKind::InRule);
        let names_results = self.word.start <= context.statement.name.range().start;
        match (context.bracket(), context.previous()) {
            (_, Some(Token::Func | Token::Private | Token::Public))
                if !self.typed().starts_with('@') =>
            {
                keywords(&["private", "public"])
            }
            (_, Some(Token::Func | Token::Private | Token::Public)) => Vec::new(),
            _ if self.typed().starts_with(GLOBAL_SIGILS) => self.globals(&self.typed()[..1]),
            _ if context.is_at_attr_name() => self.attrs(&context),
            _ if context.is_in_attrs() => self.attr_values(&context),
            (_, Some(Token::Colon | Token::Arrow)) => keywords(&["tensor"]),
            _ if !is_op => Vec::new(),
            (None, Some(Token::Equals)) if !self.typed().starts_with('%') => self.ops(),
            (None, _) if names_results => Vec::new(),
            (None, Some(Token::Call)) => self.globals("@"),
            (None, Some(Token::Constant)) => keywords(&["dense", "file"]),
            (Some(Token::OpenParen), _)
            | (None, Some(Token::Return | Token::Yield | Token::If | Token::To | Token::Comma)) => {
                self.values(context.statement.span.range().start)
            }
            (None, _) if !self.typed().starts_with('%') => keywords(match context.op_kind() {
                Some(OpKind::Loop) => &["to", "while", "carry", "capture", "after"],
                Some(OpKind::If) => &["else", "after"],
                Some(OpKind::Yield) => &["scan", "while"],
                Some(OpKind::Return) => &[],
                _ => &["after"],
            }),
            _ => Vec::new(),
        }
    }

    fn statement_starts(&self) -> Vec<CompletionItem> {
        let map = &self.part.map;
        let mut around =
            std::iter::successors(map.statement_at(self.word.start), |it| map.parent(it));
        let is_in_function = around.any(|statement| {
            matches!(statement.kind, StatementKind::Function(_) | StatementKind::Rule)
                && (statement.name.range().end..statement.span.range().end)
                    .contains(&self.word.start)
        });
        match is_in_function {
            _ if self.typed().starts_with(|c: char| c.is_ascii_punctuation()) => Vec::new(),
            true => self.ops(),
            false => keywords(&["func", "module", "rule"]),
        }
    }

    /// Those that the statement at an offset may use, the nearest first.
    fn values(&self, offset: usize) -> Vec<CompletionItem> {
        let (part, typed) = (self.part, self.typed().trim_start_matches('%'));
        let visible = part.map.definitions.iter().rev().filter(|it| it.is_visible_at(offset));
        let is_too_many = visible.clone().count() > MOST_VALUES;
        let likely = visible.filter(|it| !is_too_many || part.text(it.name).contains(typed));
        let items = likely.take(MOST_VALUES + 1).map(|definition| {
            let name = part.text(definition.name);
            CompletionItem {
                detail: part.type_list(&definition.values().take(8).collect::<Vec<_>>()),
                filter_text: (!self.typed().starts_with('%')).then(|| name[1..].to_owned()),
                ..item(name, Kind::Variable)
            }
        });
        items.collect()
    }

    fn globals(&self, sigil: &str) -> Vec<CompletionItem> {
        let named = globals(self.part).map(|it| (Name::Global(it).spelling(self.part), it));
        let items = named.filter(|(name, _)| name.starts_with(sigil)).map(|(name, statement)| {
            let kind = if sigil == "@" { Kind::Function } else { Kind::Constant };
            let detail = Some(describe::global(self.part, statement));
            CompletionItem { detail, ..item(name, kind) }
        });
        items.collect()
    }

    fn ops(&self) -> Vec<CompletionItem> {
        let items = OpKind::known().map(|kind| {
            let snippet = snippet(kind).filter(|_| self.has_snippets && !self.is_followed_by('('));
            CompletionItem {
                detail: Some(describe::op_form(kind)),
                insert_text_format: snippet.as_ref().map(|_| InsertTextFormat::Snippet),
                insert_text: snippet,
                ..documented(item(kind.name(), Kind::Function), Some(describe::op(kind)))
            }
        });
        items.collect()
    }

    /// Those that the list may hold, and does not yet.
    fn attrs(&self, context: &Context<'_>) -> Vec<CompletionItem> {
        let declared = context.declared_attrs().into_iter();
        let fields = FIELDS.into_iter().filter(|&field| match (field, context.op_kind()) {
            (_, None) | ("ipu", Some(OpKind::IpuCopy)) => false,
            ("view", Some(kind)) => kind.def().may_be_view,
            ("inplace", Some(kind)) => kind.def().may_be_in_place,
            _ => true,
        });
        let all =
            declared.map(|attr| (attr.name, Some(attr))).chain(fields.map(|name| (name, None)));

        let (part, opener) = (self.part, context.before[context.opener.unwrap_or(0)]);
        let list = part.map.lexemes_in(opener.range().end..context.statement.span.range().end);
        let list =
            list.split(|lexeme| lexeme.token == Token::CloseBrace).next().unwrap_or_default();
        let is_written = |name| {
            list.iter().any(|it| it.range().start != self.word.start && part.text(it.span) == name)
        };
        let items = all.filter(|&(name, _)| !is_written(name)).map(|(name, attr)| {
            let is_flag = attr.map_or(name == "view", |attr| attr.kind == AttrKind::Flag);
            CompletionItem {
                insert_text: (!is_flag && !self.is_followed_by('=')).then(|| format!("{name} = ")),
                ..documented(item(name, Kind::Property), describe::attr(name, attr))
            }
        });
        items.collect()
    }

    fn attr_values(&self, context: &Context<'_>) -> Vec<CompletionItem> {
        let [.., name, Lexeme { token: Token::Equals, .. }] = context.before else {
            return Vec::new();
        };
        let mut declared = context.declared_attrs().into_iter();
        match declared.find(|attr| attr.name == self.part.text(name.span)).map(|attr| attr.kind) {
            Some(AttrKind::Elem) => elem_types(),
            Some(AttrKind::Word(words)) => {
                words.iter().map(|word| item(format!("\"{word}\""), Kind::EnumMember)).collect()
            }
            Some(AttrKind::Symbol) => self.globals("@"),
            _ => Vec::new(),
        }
    }
}

/// `concat($1) {axis = $2}`: an op with a stop for its operands and for each required attribute.
fn snippet(kind: OpKind) -> Option<String> {
    if !kind.needs_placement() {
        return None;
    }
    let required = kind.def().attrs.iter().filter(|attr| attr.is_required());
    let attrs: Vec<_> =
        required.zip(2..).map(|(it, stop)| format!("{} = ${stop}", it.name)).collect();
    let attrs = if attrs.is_empty() { String::new() } else { format!(" {{{}}}", attrs.join(", ")) };
    Some(format!("{}($1){attrs}", kind.name().replace('$', "\\$")))
}
