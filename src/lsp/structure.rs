//! The outline of a document, and what can be folded.

use std::ops::Range;

use gen_lsp_types::{DocumentSymbol, FoldingRange, FoldingRangeKind, SymbolKind};

use super::describe;
use super::document::Document;
use super::names::{Name, globals};
use crate::text::{StatementKind, comments};

pub(super) fn symbols(document: &Document) -> Vec<DocumentSymbol> {
    let all = document.parts().iter().flat_map(|part| globals(part).map(move |it| (part, it)));
    let symbols = all.map(|(part, statement)| {
        let (kind, detail) = match statement.kind {
            StatementKind::Function(function) => {
                (SymbolKind::Function, Some(describe::signature(part, function)))
            }
            StatementKind::Rule => (SymbolKind::Operator, None),
            _ => (SymbolKind::Constant, None),
        };
        let [whole, name] =
            [statement.span, statement.name].map(|it| document.text.range(it.range()));
        let label = Name::Global(statement).spelling(part);
        DocumentSymbol::new(label, detail, kind, None, None, whole, name, None)
    });
    symbols.collect()
}

/// Parts, what brackets hold, long literals, and runs of comments.
pub(super) fn folds(document: &Document) -> Vec<FoldingRange> {
    let (text, mut folds) = (&document.text, Vec::new());
    let lines = |range: Range<usize>| [range.start, range.end].map(|offset| text.line_of(offset));
    let mut fold = |[first, last]: [usize; 2], kind| {
        let (start_line, end_line) = (first as u32, last as u32);
        folds.extend((first < last).then(|| FoldingRange {
            start_line,
            end_line,
            kind,
            ..Default::default()
        }));
    };
    for part in document.parts() {
        if part.range.start > 0 {
            let end = text.as_str()[..part.range.end].trim_ascii_end().len();
            fold(lines(part.range.start - 1..end), Some(FoldingRangeKind::Region));
        }
        let mut open = Vec::new();
        for lexeme in &part.map.lexemes {
            if lexeme.token.closer().is_some() {
                open.push(lexeme.range().start);
            } else if let Some(start) = open.pop_if(|_| lexeme.token.is_closer()) {
                // The closing line stays in view, since it may go on, as `} else {` does.
                let [first, last] = lines(start..lexeme.range().start);
                fold([first, last.saturating_sub(1)], None);
            } else if part.text(lexeme.span).contains('\n') {
                fold(lines(lexeme.range()), None);
            }
        }
        let own =
            comments(text.as_str(), part.range.clone()).into_iter().filter(|it| !it.is_trailing);
        let own: Vec<usize> = own.map(|comment| text.line_of(comment.range.start)).collect();
        for run in own.chunk_by(|above, below| above + 1 == *below) {
            fold([run[0], run[run.len() - 1]], Some(FoldingRangeKind::Comment));
        }
    }
    folds.sort_by_key(|fold| fold.start_line);
    folds
}
