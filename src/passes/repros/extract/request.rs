//! Reads the options of `extract`, and finds the region and the values that they mean.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Placements;
use crate::base::{Diagnostic, Suggester, count, did_you_mean};
use crate::ir::{FuncId, Module, OpId, OpKind, RegionId, ValueId};
use crate::passes::Context;

pub(super) struct Request {
    pub region: RegionId,
    pub from: Vec<ValueId>,
    pub to: Vec<ValueId>,
    pub stage: Option<u16>,
}

impl Request {
    pub fn read(module: &Module, context: &mut Context<'_>) -> Result<Self, Diagnostic> {
        let (from, to) = (context.names("from"), context.names("to"));
        let functions = match context.optional::<String>("function") {
            Some(name) => vec![function_named(module, name.trim_start_matches('@'))?],
            None => module.functions().filter(|&each| !module.holds_defaults(each)).collect(),
        };
        match (context.optional("stage"), from.is_empty() && to.is_empty()) {
            (stage @ Some(number), true) => {
                let region = region_of_stage(module, context, &functions, number)?;
                Ok(Self { region, from: Vec::new(), to: Vec::new(), stage })
            }
            (None, false) => {
                let mut values = values_named(module, &functions, &[&from[..], &to].concat())?;
                let region = shared_region(module, &values)?;
                let to = values.split_off(from.len());
                Ok(Self { region, from: values, to, stage: None })
            }
            _ => Err(Diagnostic::error("`extract` needs either values or a stage")
                .with_help("write `extract{from=a,b to=c}` or `extract{stage=2}`")),
        }
    }
}

fn function_named(module: &Module, name: &str) -> Result<FuncId, Diagnostic> {
    module.function_named(name).ok_or_else(|| {
        let near =
            did_you_mean("@", name, module.functions().map(|each| module.function_name(each)));
        Diagnostic::error(format!("there is no function `@{name}`{near}"))
    })
}

/// A value for each name, from the one function that has them all. An entry wins over its callees.
fn values_named(
    module: &Module,
    functions: &[FuncId],
    names: &[String],
) -> Result<Vec<ValueId>, Diagnostic> {
    let wanted: FxHashSet<&str> = names.iter().map(String::as_str).collect();
    let (mut fitting, mut seen) = (Vec::new(), FxHashSet::<&str>::default());
    for &function in functions {
        let mut found = FxHashMap::<&str, Vec<ValueId>>::default();
        for value in module.values_of(function).filter(|&it| wanted.contains(module.name(it))) {
            found.entry(module.name(value)).or_default().push(value);
        }
        seen.extend(found.keys());
        fitting.extend((found.len() == wanted.len()).then_some((function, found)));
    }
    if let Some(name) = names.iter().find(|name| !seen.contains(name.as_str())) {
        let values = functions.iter().flat_map(|&function| module.values_of(function));
        let known = values.map(|value| Some(module.name(value)));
        let near = Suggester::default().did_you_mean("%", name, known);
        return Err(Diagnostic::error(format!("there is no value `%{name}`{near}")));
    }
    if fitting.iter().any(|&(function, _)| !module.is_private(function)) {
        fitting.retain(|&(function, _)| !module.is_private(function));
    }
    match &fitting[..] {
        [] => Err(Diagnostic::error("no one function has all of these values")
            .with_help("`inline` puts a callee's ops in its caller")),
        [(_, found)] => names.iter().map(|name| only(module, &found[name.as_str()])).collect(),
        [(first, _), (second, _), ..] => {
            let [one, other] = [*first, *second].map(|each| module.function_name(each));
            Err(Diagnostic::error(format!("both `@{one}` and `@{other}` have these values"))
                .at(module.function_span(*second))
                .with_help(format!("choose one with `function={one}`")))
        }
    }
}

fn only(module: &Module, namesakes: &[ValueId]) -> Result<ValueId, Diagnostic> {
    let &[first, second, ..] = namesakes else { return Ok(namesakes[0]) };
    Err(Diagnostic::error(format!("several values are called `%{}`", module.name(first)))
        .at(module.value_span(second))
        .with_note(module.value_span(first), "this is the first")
        .with_help("`rename-values` gives each a name of its own"))
}

fn shared_region(module: &Module, values: &[ValueId]) -> Result<RegionId, Diagnostic> {
    let (first, region) = (values[0], module.defining_region(values[0]));
    let Some(&other) = values.iter().find(|&&it| module.defining_region(it) != region) else {
        return Ok(region);
    };
    let (one, two) = (module.name(first), module.name(other));
    Err(Diagnostic::error(format!("`%{one}` and `%{two}` are not in the same body"))
        .at(module.value_span(other))
        .with_note(module.value_span(first), format!("`%{one}` is here"))
        .with_help("a loop or a branch is kept whole, or else the piece is from one of its bodies"))
}

/// Whether all that an op does is in one stage. A constant does nothing.
pub(super) fn is_in_stage(module: &Module, placements: &Placements, op: OpId, stage: u16) -> bool {
    let kind = module.kind(op);
    let range = placements.stages(op).filter(|_| kind != OpKind::Constant && !kind.is_terminator());
    range.is_some_and(|range| (range.first, range.last) == (stage, stage))
}

/// The region with the most ops of a stage.
fn region_of_stage(
    module: &Module,
    context: &mut Context<'_>,
    functions: &[FuncId],
    stage: u16,
) -> Result<RegionId, Diagnostic> {
    let placements = context.analysis::<Placements>(module);
    let roots = functions.iter().filter(|&&it| functions.len() == 1 || !module.is_private(it));
    let mut regions: Vec<RegionId> = roots.map(|&function| module.body(function)).collect();
    let mut seen: FxHashSet<RegionId> = regions.iter().copied().collect();
    let (mut shares, mut next) = (Vec::new(), 0);
    while let Some(&region) = regions.get(next) {
        next += 1;
        let (own, others): (Vec<_>, Vec<_>) =
            module.ops(region).partition(|&op| is_in_stage(module, &placements, op, stage));
        shares.extend(own.first().map(|&first| (own.len(), first)));
        for op in others {
            let callee = module.callee(op).map(|callee| module.body(callee));
            let inner = module.regions(op).iter().copied().chain(callee);
            regions.extend(inner.filter(|&region| seen.insert(region)));
        }
    }
    shares.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
    let Some((&(_, kept), others)) = shares.split_first() else {
        let stages = module.walk_all().filter_map(|op| module.placement(op).stage);
        let help = match stages.max() {
            Some(last) => format!("the last stage is {last}"),
            None => "`infer-stages` gives stages to ops that have an `ipu`".to_owned(),
        };
        return Err(Diagnostic::error(format!("no op is in stage {stage}")).with_help(help));
    };
    if let Some(&(_, example)) = others.first() {
        let ops = count(others.iter().map(|(size, _)| size).sum(), "op");
        let warning = module.warning(example, format!("this leaves out {ops} of stage {stage}"));
        context.emit(warning.with_note(module.span(kept), "the piece is from this body alone"));
    }
    Ok(module.region_of(kept))
}
