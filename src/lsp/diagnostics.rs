//! Diagnostics in the protocol's form.

use gen_lsp_types::{self as lsp, DiagnosticRelatedInformation, DiagnosticSeverity};

use super::document::Document;
use crate::base::{Diagnostic, Severity};

pub(super) fn convert(document: &Document, diagnostic: &Diagnostic) -> lsp::Diagnostic {
    let span = diagnostic.span.unwrap_or_default();
    let help = diagnostic.help.iter().map(|help| format!("\nhelp: {help}"));
    let notes = diagnostic.notes.iter().map(|note| DiagnosticRelatedInformation {
        location: document.location(note.span.unwrap_or(span)),
        message: note.message.clone(),
    });
    lsp::Diagnostic {
        range: document.text.range(span.range()),
        severity: Some(match diagnostic.severity {
            Severity::Error => DiagnosticSeverity::Error,
            Severity::Warning => DiagnosticSeverity::Warning,
            Severity::Remark => DiagnosticSeverity::Information,
        }),
        source: Some("graph-lsp".to_owned()),
        message: (diagnostic.message.clone() + &help.collect::<String>()).into(),
        related_information: (!diagnostic.notes.is_empty()).then(|| notes.collect()),
        ..lsp::Diagnostic::default()
    }
}
