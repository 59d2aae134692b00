//! `"builtin.module"` and `"func.func"` in the generic form, where properties are their headers.

use super::locations::WrittenLocation;
use super::{Builder, top};
use crate::base::count;
use crate::ir::{AttrsId, TypeId, ValueId};
use crate::text::literal;
use crate::text::token::Lexeme;

/// The properties of the function that is being parsed.
#[derive(Default)]
pub(super) struct Properties {
    seen: Vec<Lexeme>,
    /// The entries of the list that is open.
    listed: Vec<Option<AttrsId>>,
    name: Option<Lexeme>,
    argument_types: Option<Vec<Option<TypeId>>>,
    argument_attrs: Option<Vec<AttrsId>>,
}

impl<'s> Builder<'s> {
    /// Gives its name, if it is one of `wanted` and new.
    fn property(&mut self, name: Lexeme, wanted: &[&str]) -> Option<&'s str> {
        const ALL: [(&str, &str); 5] = [
            ("sym_name", "a string"),
            ("sym_visibility", "a string"),
            ("function_type", "a type such as `() -> ()`"),
            ("arg_attrs", "a list of `{...}`"),
            ("res_attrs", "a list of `{...}`"),
        ];
        let text = name.text(self.text);
        let message = match ALL.iter().find(|(known, _)| *known == text) {
            None => format!("a function has no property `{text}`"),
            Some(_) if self.properties.seen.iter().any(|seen| seen.text(self.text) == text) => {
                format!("`{text}` is given twice")
            }
            Some((_, kind)) => {
                self.properties.seen.push(name);
                if wanted.contains(&text) {
                    return Some(text);
                }
                format!("`{text}` must be {kind}")
            }
        };
        self.error(name.span, message);
        None
    }

    pub fn text_property(&mut self, name: Lexeme, value: Lexeme) {
        match (self.property(name, &["sym_name", "sym_visibility"]), value.text(self.text)) {
            (None, _) | (Some("sym_visibility"), "\"public\"") => {}
            (Some("sym_name"), _) => self.properties.name = Some(value),
            (_, "\"private\"") => self.function.is_private = true,
            _ => self.error(value.span, "a function is \"private\" or \"public\""),
        }
    }

    pub fn listed_attrs(&mut self, attrs: Option<AttrsId>) {
        self.properties.listed.push(attrs);
    }

    pub fn attrs_property(&mut self, name: Lexeme, length: u32) {
        let listed = self.properties.listed.split_off(top(&self.properties.listed, length));
        let bare =
            |attrs: Option<_>| self.without_graph_prefix(attrs.unwrap_or(AttrsId::none()), name);
        let list = listed.into_iter().map(bare).collect();
        match self.property(name, &["arg_attrs", "res_attrs"]) {
            Some("arg_attrs") => self.properties.argument_attrs = Some(list),
            Some(_) => self.function.result_attrs = list,
            None => {}
        }
    }

    pub fn type_property(&mut self, name: Lexeme, (arguments, results): (u32, u32)) {
        let results = self.types.split_off(top(&self.types, results));
        let arguments = self.types.split_off(top(&self.types, arguments));
        if self.property(name, &["function_type"]).is_some() {
            (self.function.result_types, self.function.has_signature) = (results, true);
            self.properties.argument_types = Some(arguments);
        }
    }

    pub fn begin_generic_function(&mut self, keyword: Lexeme) {
        for required in ["sym_name", "function_type"] {
            if self.properties.seen.iter().all(|seen| seen.text(self.text) != required) {
                self.error(keyword.span, format!("a function needs the property `{required}`"));
            }
        }
        let (attrs, results) = (self.function.result_attrs.len(), self.function.result_types.len());
        if attrs > 0 && attrs != results && self.function.has_signature {
            let (attrs, results) = (count(attrs, "entry"), count(results, "result"));
            self.error(keyword.span, format!("`res_attrs` has {attrs}, for {results}"));
        }
        let name = self.properties.name.map(|name| literal::name(self.text, name.range()));
        self.function.name = name.and_then(|name| self.or_report(name)).zip(self.properties.name);
        self.function.start = Some([keyword; 2]);
    }

    pub fn end_generic_function(
        &mut self,
        attrs: Option<AttrsId>,
        location: Option<WrittenLocation>,
    ) {
        let [keyword, _] = self.function.start.expect("the grammar began a function");
        self.function.attrs = attrs;
        let arguments = self.module.arguments(self.regions.last_closed()).to_vec();
        let Properties { argument_types, argument_attrs, .. } =
            std::mem::take(&mut self.properties);
        let lengths = [
            ("function_type", argument_types.as_ref().map(Vec::len)),
            ("arg_attrs", argument_attrs.as_ref().map(Vec::len)),
        ];
        if let Some((name, Some(length))) =
            lengths.into_iter().find(|(_, length)| length.is_some_and(|it| it != arguments.len()))
        {
            let has = count(arguments.len(), "argument");
            self.error(keyword.span, format!("this function has {has}, but `{name}` has {length}"));
        }
        for (&argument, attrs) in arguments.iter().zip(argument_attrs.unwrap_or_default()) {
            self.module.raw_set_argument_attrs(argument, attrs);
        }
        for (&argument, declared) in arguments.iter().zip(argument_types.unwrap_or_default()) {
            self.check_argument_type(argument, declared);
        }
        self.end_function(location);
    }

    fn check_argument_type(&mut self, argument: ValueId, declared: Option<TypeId>) {
        if let (Some(own), Some(declared)) = (self.module.known_type(argument), declared)
            && let Some(span) = self.module.value_span(argument)
            && own != declared
        {
            let [own, declared] = [own, declared].map(|ty| self.module.type_by_id(ty));
            self.error(span, format!("this is {own}, but `function_type` says {declared}"));
        }
    }

    pub fn end_generic_module(
        &mut self,
        keyword: Lexeme,
        properties: Option<AttrsId>,
        attrs: Option<AttrsId>,
        braces: [Lexeme; 2],
    ) {
        self.end_module(keyword, None, attrs, braces);
        let properties = self.module.attrs_by_id(properties.unwrap_or(AttrsId::none())).clone();
        let name = properties.text("sym_name").filter(|name| !name.is_empty());
        if properties.iter().count() > usize::from(name.is_some()) {
            self.error(keyword.span, "a module's only property is `sym_name`, a string");
        }
        self.module.raw_set_module_name(name);
    }
}
