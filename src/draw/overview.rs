//! Draws each stage as one box for Graphviz, with its time, its memory and its traffic.
//!
//! Each IPU has a column, so a graph that goes out over the IPUs and back is two rows.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::look::{self, Label, bytes, ipu_name};
use crate::analysis::{Analyses, Buffers, MemoryUse, PipelineLoad, StageLoad};
use crate::base::{Diagnostic, Table, Target, count, microseconds};
use crate::ir::{FuncId, Module, Placement};

pub(crate) fn overview(module: &Module, target: Target) -> Result<String, Diagnostic> {
    let analyses = &mut Analyses::default();
    let loads = super::staged_loads(module, analyses, target)?;
    let uses = analyses.get::<Buffers>(module).memory_use(module);
    let mut out = "digraph {\n  rankdir=LR\n".to_owned();
    look::DEFAULTS.iter().for_each(|defaults| _ = writeln!(out, "  {defaults}"));
    for (number, load) in loads.iter().enumerate() {
        let _ = Overview { module, target, uses: &uses, load, number }.write(&mut out);
    }
    Ok(out + "}\n")
}

struct Overview<'a> {
    module: &'a Module,
    target: Target,
    uses: &'a Table<FuncId, MemoryUse>,
    load: &'a PipelineLoad,
    /// Of the pipeline, to keep names apart.
    number: usize,
}

impl Overview<'_> {
    fn write(&self, out: &mut String) -> std::fmt::Result {
        let Self { module, load, number, .. } = *self;
        let (slowest, cycle) = load.bottleneck().unwrap_or_default();
        let title =
            format!("{} · {} a cycle{}", load.title(module), microseconds(cycle), load.proviso());
        writeln!(
            out,
            "  subgraph cluster{number} {{\n    graph [{}, {}]",
            Label::title(&title),
            look::FUNCTION
        )?;
        let mut columns = BTreeMap::<Option<u16>, Vec<_>>::new();
        load.stages.iter().for_each(|each| columns.entry(each.1.ipu).or_default().push(each));
        for (index, ((&ipu, stages), seconds)) in
            columns.iter().zip(load.ipu_seconds().into_values()).enumerate()
        {
            let (label, style) =
                (self.ipu_label(ipu, seconds, cycle, ipu == slowest), look::stage_style(ipu));
            let border = if ipu == slowest { ", penwidth=3" } else { "" };
            writeln!(
                out,
                "    subgraph cluster{number}_{index} {{\n      graph [{label}, {style}{border}]"
            )?;
            for &(&stage, figures) in stages {
                writeln!(out, "      stage{number}_{stage} [{}]", stage_label(stage, figures))?;
            }
            writeln!(out, "    }}")?;
        }
        let ipu_of = |stage: u16| load.stages.get(&stage).map(|stage| stage.ipu);
        for (&(from, to), &sent) in load.hops.iter().filter(|&(&(_, to), _)| ipu_of(to).is_some()) {
            // Graphviz ranks along edges, so one that leads back is written forwards.
            let (left, right, way) =
                if ipu_of(to) < ipu_of(from) { (to, from, "back") } else { (from, to, "forward") };
            writeln!(
                out,
                "    stage{number}_{left} -> stage{number}_{right} [label=\"{}\", dir={way}]",
                bytes(sent)
            )?;
        }
        writeln!(out, "  }}")
    }

    fn ipu_label(&self, ipu: Option<u16>, seconds: f64, cycle: f64, is_slowest: bool) -> Label {
        let peaks = self.load.entries.iter().filter_map(|&entry| self.uses[entry].peaks.get(&ipu?));
        let (peak, memory) =
            (peaks.map(|peak| peak.bytes()).max().unwrap_or(0), self.target.memory());
        let pace = match is_slowest || cycle == 0.0 {
            true => "the bottleneck".to_owned(),
            false => format!("{:.0}% idle", 100.0 * (1.0 - seconds / cycle)),
        };
        let verdict = if peak > memory { ": does not fit" } else { "" };
        Label::title(&ipu_name(ipu))
            .line(&format!("{}, {pace}", microseconds(seconds)))
            .line(&format!("{} of {}{verdict}", bytes(peak as f64), bytes(memory as f64)))
    }
}

fn stage_label(number: u16, stage: &StageLoad) -> Label {
    let StageLoad { contents, stash_bytes, work, link_seconds, .. } = *stage;
    let stashes = if stash_bytes > 0 {
        format!("{} of stashes", bytes(stash_bytes as f64))
    } else {
        String::new()
    };
    look::stage_title(Placement { ipu: None, stage: Some(number) })
        .line(&count(contents.ops, "op"))
        .line(&format!("{} of compute", microseconds(work.seconds)))
        .line(&format!("{} on the link", microseconds(link_seconds)))
        .line(&format!("{} of weights", bytes(contents.weight_bytes as f64)))
        .line(&stashes)
}
