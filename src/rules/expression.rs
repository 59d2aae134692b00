//! The conditions of a rule, and the attributes of its ops.

use super::functions::Function;
use crate::base::Span;
use crate::dialect::Attr;

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    pub span: Span,
    pub term: Term,
}

#[derive(Clone, Debug)]
pub(crate) enum Term {
    Literal(Attr),
    /// `$p`.
    Variable(usize),
    /// `%x`, which only a function such as `rank` takes.
    Value(usize),
    List(Vec<Expression>),
    /// Of a function or an operator.
    Call(&'static Function, Vec<Expression>),
}

impl Expression {
    /// Whether it, or anything inside it, passes a test.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    /// It and everything inside it, in the order of the text.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|next| pending.extend(next.parts().iter().rev()))
        })
    }

    /// Its value, if it has no name and no call in it.
    pub fn as_literal(&self) -> Option<Attr> {
        match &self.term {
            Term::Literal(literal) => Some(literal.clone()),
            Term::List(entries) => {
                entries.iter().map(Self::as_literal).collect::<Option<_>>().map(Attr::List)
            }
            _ => None,
        }
    }

    fn parts(&self) -> &[Self] {
        match &self.term {
            Term::List(parts) | Term::Call(_, parts) => parts,
            _ => &[],
        }
    }
}
