//! Draws IPUs against time as SVG, through the fill, the steady state and the flush.
//!
//! Cycles run in lock step, so each lasts as long as its busiest IPU. A block is one stage of one
//! micro-batch. Its dark part computes, and its light part uses the link.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::look::{as_xml, colours, ipu_name, shortened};
use crate::analysis::{Analyses, PipelineLoad, StageLoad};
use crate::base::{Diagnostic, Target, count, microseconds};
use crate::ir::Module;

/// The blocks grow with the square of this.
const MOST_STAGES: usize = 128;
/// Any more steady cycles are left out, as they are all alike.
const STEADY_SHOWN: u64 = 6;

const LEFT: f64 = 70.0;
const PLOT_WIDTH: f64 = 860.0;
const WIDTH: f64 = LEFT + PLOT_WIDTH + 20.0;
const HEADING: f64 = 72.0;
const ROW: f64 = 30.0;
const FOOTING: f64 = 34.0;
/// Stands for the cycles that are left out.
const BREAK: f64 = 24.0;
const GREY: &str = "#57606a";

/// `reports` are comment lines, which become its description.
pub(crate) fn timeline(
    module: &Module,
    target: Target,
    reports: &str,
) -> Result<String, Diagnostic> {
    let (mut body, mut top) = (String::new(), 0.0);
    for load in super::staged_loads(module, &mut Analyses::default(), target)? {
        let chart = Chart::new(module, &load)?;
        let _ = writeln!(body, r#"<g transform="translate(0 {top})">"#);
        let _ = chart.write(&mut body, &load.title(module));
        body += "</g>\n";
        top += chart.bottom() + FOOTING;
    }
    let description: Vec<String> = reports.lines().map(as_xml).collect();
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" viewBox="0 0 {WIDTH} {top}" font-family="Helvetica, Arial, sans-serif" font-size="12">
<desc>{}</desc>
<rect width="100%" height="100%" fill="white"/>
{body}</svg>
"#,
        description.join("\n")
    ))
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Fill,
    Steady,
    Flush,
}

struct Cycle {
    number: u64,
    phase: Phase,
    seconds: f64,
    /// How many cycles just like it follow, and are not drawn.
    repeats: u64,
}

struct Chart<'a> {
    load: &'a PipelineLoad,
    batches: u64,
    /// Whether the program gives the number of micro-batches.
    is_counted: bool,
    rows: Vec<Option<u16>>,
    cycles: Vec<Cycle>,
}

impl<'a> Chart<'a> {
    fn new(module: &Module, load: &'a PipelineLoad) -> Result<Self, Diagnostic> {
        let lag = u64::from(load.overlapped.1 - load.overlapped.0);
        if lag >= MOST_STAGES as u64 {
            let message =
                format!("a timeline shows at most {MOST_STAGES} stages, and this has {}", lag + 1);
            let error = Diagnostic::error(message).at(module.function_span(load.entries[0]));
            return Err(error.with_help("`--emit=overview` and `-p print-stages` take any number"));
        }
        let trips = load
            .pipelined_loops
            .first()
            .and_then(|&op| module.constant_trips(op))
            .filter(|&trips| trips > 0);
        let (batches, rows) = (trips.unwrap_or(lag + 3), load.ipu_seconds().into_keys().collect());
        let mut chart =
            Self { load, batches, is_counted: trips.is_some(), rows, cycles: Vec::new() };
        let mut number = 0;
        while number < batches.saturating_add(lag) {
            let phase = match number {
                _ if number >= batches => Phase::Flush,
                _ if number < lag => Phase::Fill,
                _ => Phase::Steady,
            };
            let is_cut = batches > lag + STEADY_SHOWN && number == lag + STEADY_SHOWN / 2 - 1;
            let repeats = if is_cut { batches - lag - STEADY_SHOWN } else { 0 };
            let mut busy = BTreeMap::<Option<u16>, f64>::new();
            chart
                .blocks(number)
                .for_each(|(_, _, stage)| *busy.entry(stage.ipu).or_default() += stage.seconds());
            chart.cycles.push(Cycle {
                number,
                phase,
                seconds: busy.into_values().fold(0.0, f64::max),
                repeats,
            });
            number += 1 + repeats;
        }
        Ok(chart)
    }

    /// The micro-batch and the number of each stage that runs in a cycle.
    fn blocks(&self, cycle: u64) -> impl Iterator<Item = (u64, u16, &'a StageLoad)> {
        let (first, last) = self.load.overlapped;
        self.load.stages.range(first..=last).filter_map(move |(&number, stage)| {
            let batch = cycle.checked_sub(u64::from(number - first))?;
            (batch < self.batches).then_some((batch, number, stage))
        })
    }

    fn bottom(&self) -> f64 {
        HEADING + ROW * self.rows.len() as f64
    }

    fn write(&self, out: &mut String, title: &str) -> fmt::Result {
        self.write_heading(out, title)?;
        for (row, &ipu) in self.rows.iter().enumerate() {
            let top = HEADING + ROW * row as f64;
            writeln!(
                out,
                r##"<rect x="{LEFT}" y="{}" width="{PLOT_WIDTH}" height="{}" fill="#f6f8fa"/>"##,
                top + 2.0,
                ROW - 4.0
            )?;
            text(out, [LEFT - 10.0, top + 19.0], "end", "black", &ipu_name(ipu))?;
        }
        let drawn: f64 = self.cycles.iter().map(|cycle| cycle.seconds).sum();
        let gaps = BREAK * self.cycles.iter().filter(|cycle| cycle.repeats > 0).count() as f64;
        let scale = if drawn > 0.0 { (PLOT_WIDTH - gaps) / drawn } else { 0.0 };
        let (mut x, mut time, mut last_label) = (LEFT, 0.0, LEFT);
        text(out, [x, self.bottom() + 18.0], "middle", GREY, "0")?;
        for cycles in self.cycles.chunk_by(|a, b| a.phase == b.phase) {
            let start = x;
            for cycle in cycles {
                self.write_cycle(out, cycle, x, scale)?;
                (x, time) =
                    (x + cycle.seconds * scale, time + cycle.seconds * (cycle.repeats + 1) as f64);
                if cycle.repeats > 0 {
                    writeln!(
                        out,
                        r#"<rect x="{x:.2}" y="{HEADING}" width="{BREAK}" height="{}" fill="white"/>"#,
                        self.bottom() - HEADING
                    )?;
                    text(
                        out,
                        [x + BREAK / 2.0, HEADING.midpoint(self.bottom()) + 4.0],
                        "middle",
                        GREY,
                        "…",
                    )?;
                    x += BREAK;
                }
            }
            let name = match cycles[0].phase {
                Phase::Fill => "fill",
                Phase::Steady => "steady",
                Phase::Flush => "flush",
            };
            if x > start {
                text(out, [start.midpoint(x), HEADING - 6.0], "middle", GREY, name)?;
            }
            writeln!(
                out,
                r#"<path d="M{x:.2} {}V{}" stroke="{GREY}" stroke-dasharray="3 3"/>"#,
                HEADING - 18.0,
                self.bottom() + 4.0
            )?;
            let is_last = x > LEFT + PLOT_WIDTH - 1.0;
            if is_last || x - last_label > 80.0 && x < LEFT + PLOT_WIDTH - 110.0 {
                text(
                    out,
                    [x, self.bottom() + 18.0],
                    if is_last { "end" } else { "middle" },
                    GREY,
                    &microseconds(time),
                )?;
                last_label = x;
            }
        }
        Ok(())
    }

    fn write_heading(&self, out: &mut String, title: &str) -> fmt::Result {
        let (slowest, cycle) = self.load.bottleneck().unwrap_or_default();
        let batches = count(self.batches as usize, "micro-batch");
        let batches = if self.is_counted { batches } else { format!("{batches}, as an example") };
        let heading = format!(
            "{} · {batches} · {} a cycle{}, set by {}",
            shortened(title),
            microseconds(cycle),
            self.load.proviso(),
            ipu_name(slowest)
        );
        writeln!(
            out,
            r#"<text x="{LEFT}" y="22" font-size="14" font-weight="bold">{}</text>"#,
            as_xml(&heading)
        )?;
        let key = "Each colour is a micro-batch. Dark is compute, light is the link, and grey is idle. Times are estimates.";
        text(out, [LEFT, 40.0], "start", GREY, key)
    }

    fn write_cycle(&self, out: &mut String, cycle: &Cycle, left: f64, scale: f64) -> fmt::Result {
        let mut ends = vec![left; self.rows.len()];
        for (batch, number, stage) in self.blocks(cycle.number) {
            let row = self.rows.partition_point(|&ipu| ipu < stage.ipu);
            let (x, y, height) = (ends[row], HEADING + ROW * row as f64 + 2.0, ROW - 4.0);
            let (width, computing) = (stage.seconds() * scale, stage.work.seconds * scale);
            let ([dark, light], time) =
                (colours(Some((batch % 8) as u16)), microseconds(stage.seconds()));
            writeln!(out, "<g><title>stage {number}, micro-batch {batch}: {time}</title>")?;
            writeln!(
                out,
                r#"<rect x="{x:.2}" y="{y}" width="{width:.2}" height="{height}" fill="{light}" stroke="{dark}" stroke-width="0.5"/>"#
            )?;
            writeln!(
                out,
                r#"<rect x="{x:.2}" y="{y}" width="{computing:.2}" height="{height}" fill="{dark}"/>"#
            )?;
            let (label, rest) = (batch.to_string(), width - computing);
            if computing.max(rest) > 7.0 * label.len() as f64 + 4.0 {
                let (centre, ink) = if computing > rest {
                    (computing / 2.0, "white")
                } else {
                    (computing + rest / 2.0, dark)
                };
                text(out, [x + centre, y + 17.0], "middle", ink, &label)?;
            }
            writeln!(out, "</g>")?;
            ends[row] += width;
        }
        Ok(())
    }
}

fn text(
    out: &mut String,
    [x, y]: [f64; 2],
    anchor: &str,
    colour: &str,
    words: &str,
) -> fmt::Result {
    writeln!(
        out,
        r#"<text x="{x:.2}" y="{y:.2}" text-anchor="{anchor}" fill="{colour}">{}</text>"#,
        as_xml(words)
    )
}
