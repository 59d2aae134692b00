//! The operands of the op or the call that is being typed.

use gen_lsp_types::{
    ActiveParameter, ParameterInformation, ParameterInformationLabel, Position, SignatureHelp,
    SignatureInformation,
};

use super::context::Context;
use super::describe;
use super::document::Document;
use super::names::global_named;
use crate::text::{StatementKind, Token};

pub(super) fn help(document: &Document, position: Position) -> Option<SignatureHelp> {
    let (part, offset) = document.locate(position);
    let context = Context::at(part, offset).filter(|it| it.bracket() == Some(Token::OpenParen))?;
    let (kind, callee) = (context.op_kind()?, context.before[..context.opener?].last()?);
    let (operands, active, documentation) = match callee.token {
        Token::Symbol => match global_named(part, part.text(callee.span))?.kind {
            StatementKind::Function(function) => {
                (describe::arguments(part, function), context.commas, None)
            }
            _ => return None,
        },
        _ if callee.span == context.statement.name => {
            let def = kind.def();
            let is_variadic = def.arity().1 == usize::MAX;
            let last = if is_variadic { def.operands.len() - 1 } else { usize::MAX };
            let operands = def.operands.iter().map(|&name| name.to_owned()).collect();
            (operands, context.commas.min(last), Some(describe::markdown(describe::op(kind))))
        }
        _ => return None,
    };

    let units = |text: &str| text.encode_utf16().count() as u32;
    let name = part.text(callee.span);
    let mut start = units(name) + units("(");
    let parameters = operands.iter().map(|operand| {
        let label = ParameterInformationLabel::Tuple((start, start + units(operand)));
        start += units(operand) + units(", ");
        ParameterInformation { label, documentation: None }
    });
    let signature = SignatureInformation {
        label: format!("{name}({})", operands.join(", ")),
        documentation: documentation.map(Into::into),
        parameters: Some(parameters.collect()),
        active_parameter: None,
    };
    Some(SignatureHelp {
        signatures: vec![signature],
        active_signature: Some(0),
        active_parameter: Some(ActiveParameter::Int(active as u32)),
    })
}
