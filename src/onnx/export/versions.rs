//! The opsets and the IR version of an exported model.

use std::collections::BTreeMap;

use crate::base::Diagnostic;
use crate::ir::{FuncId, Module, OpKind};
use crate::onnx::metadata::{self, Reader};
use crate::onnx::{NEWEST_OPSET, canonical_domain, opaque, proto};

/// The oldest opset that has all our ops.
const DEFAULT_OPSET: i64 = 19;

pub(super) struct Opsets {
    pub standard: i64,
    /// Whether an opaque op means what it does only in that version.
    pub is_pinned: bool,
    others: Vec<(String, i64)>,
}

impl Opsets {
    /// Those of the opaque ops, which must agree, or else those that the model came with.
    pub fn of(
        module: &Module,
        functions: &[FuncId],
        model: Reader<'_>,
    ) -> Result<Self, Diagnostic> {
        let mut pinned = opaque_versions(module, functions)?;
        let (standard, original) = (pinned.remove(""), model.entry.int(metadata::OPSET));
        let mut others: Vec<_> = model.other_opsets().collect();
        for (domain, version) in &mut others {
            *version = pinned.remove(domain.as_str()).unwrap_or(*version);
        }
        others.extend(pinned.into_iter().map(|(domain, version)| (domain.to_owned(), version)));
        let original = original.filter(|version| (1..=NEWEST_OPSET).contains(version));
        Ok(Self {
            standard: standard.or(original).unwrap_or(DEFAULT_OPSET),
            is_pinned: standard.is_some(),
            others,
        })
    }

    /// A model that came without the standard domain gets it only if a node needs it.
    pub fn imports(&self, model: Reader<'_>, graph: &proto::Graph) -> Vec<proto::Opset> {
        let has_standard = self.others.is_empty()
            || !model.is_imported()
            || model.entry.has(metadata::OPSET)
            || graph.node.iter().any(|node| node.domain.is_empty());
        let standard = has_standard.then(|| (String::new(), self.standard));
        let all = standard.into_iter().chain(self.others.clone());
        all.map(|(domain, version)| proto::Opset { domain, version }).collect()
    }

    /// The model's own IR version, unless its opset has had to rise beyond that.
    pub fn ir_version(&self, model: Reader<'_>) -> i64 {
        let needed = match self.standard {
            ..=8 => 3,
            9 => 4,
            10 => 5,
            11 => 6,
            12..=14 => 7,
            15..=18 => 8,
            19 | 20 => 9,
            21 | 22 => 10,
            23 => 11,
            24 => 12,
            25..=27 => 13,
            _ => 14,
        };
        let has_risen = model.entry.int(metadata::OPSET).is_some_and(|own| own < self.standard);
        match model.entry.int(metadata::IR_VERSION).filter(|&own| own > 0) {
            Some(own) if has_risen => own.max(needed),
            Some(own) => own,
            None => needed.max(8),
        }
    }
}

/// The version of each domain that has an opaque op.
fn opaque_versions<'m>(
    module: &'m Module,
    functions: &[FuncId],
) -> Result<BTreeMap<&'m str, i64>, Diagnostic> {
    let mut versions = BTreeMap::new();
    let ops = functions.iter().flat_map(|&function| module.walk(module.body(function)));
    for op in ops.filter(|&op| module.kind(op) == OpKind::Opaque) {
        let domain = module.attrs(op).text(opaque::DOMAIN).map_or("", canonical_domain);
        let version = match (domain, module.attrs(op).int(opaque::OPSET)) {
            ("", Some(version @ 1..=NEWEST_OPSET)) => version,
            ("", Some(_)) => {
                let range = format!("from 1 to {NEWEST_OPSET}");
                return Err(module.error(op, format!("to be exported, its opset must be {range}")));
            }
            ("", None) => {
                return Err(module
                    .error(op, "this opaque op does not say what it is in ONNX")
                    .with_help(
                        "add `onnx.opset = 19` for a standard op, or `onnx.domain = \
                         \"com.example\"` for one of your own",
                    ));
            }
            (_, version) => version.unwrap_or(1),
        };
        let (agreed, first) = *versions.entry(domain).or_insert((version, op));
        if agreed != version {
            return Err(module
                .error(op, format!("this op needs opset {version}, but a model has only one"))
                .with_note(
                    module.span(first),
                    format!("{} needs opset {agreed}", module.describe(first)),
                ));
        }
    }
    Ok(versions.into_iter().map(|(domain, (version, _))| (domain, version)).collect())
}
