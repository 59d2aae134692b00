//! How each thing looks in a drawing: labels, shapes and colours, as Graphviz attributes.

use std::fmt::{self, Write as _};

use crate::dialect::copy_destination;
use crate::ir::{
    ConstantValue, Def, Module, OpId, OpKind, Owner, Placement, Storage, Trips, ValueId,
};
use crate::text::entries_text;

pub(super) const DEFAULTS: [&str; 3] = [
    r#"graph [fontname=Helvetica, fontsize=12, labeljust=l, nodesep=0.3, ranksep=0.25]"#,
    concat!(
        r#"node [fontname=Helvetica, fontsize=11, shape=box, style="rounded,filled", "#,
        r##"fillcolor=white, color="#57606a", margin="0.12,0.05", height=0.3]"##,
    ),
    concat!(
        "edge [fontname=Helvetica, fontsize=9, ",
        r##"color="#57606a", fontcolor="#57606a", arrowsize=0.7]"##,
    ),
];

pub(super) const FUNCTION: &str = r##"style=rounded, color="#d0d7de", penwidth=1"##;
pub(super) const BODY: &str =
    r##"style="rounded,filled", fillcolor="#ffffff90", color="#57606a", penwidth=1.5"##;
/// It is written from the argument to the `yield`, and drawn backwards, which routes it better.
pub(super) const BACK_EDGE: &str = r##"label=" next", style=dashed, color="#8c959f", dir=back"##;
pub(super) const CONTROL: &str = r##"color="#afb8c1", arrowhead=none"##;

/// A dark and a light colour for each IPU, in turn.
const IPU_COLOURS: [[&str; 2]; 8] = [
    ["#2f6fb5", "#dcebfa"],
    ["#c26a12", "#fdebd3"],
    ["#2f8447", "#ddf3e0"],
    ["#7a52b3", "#ebe3f8"],
    ["#17848a", "#d7f2f2"],
    ["#b5447e", "#fbe1ee"],
    ["#8a7a10", "#f7f3cd"],
    ["#7d5a44", "#eee4dc"],
];

pub(super) fn colours(ipu: Option<u16>) -> [&'static str; 2] {
    ipu.map_or(["#6e7781", "#f0f2f4"], |ipu| IPU_COLOURS[usize::from(ipu) % IPU_COLOURS.len()])
}

/// A `label` attribute: a bold line, and smaller ones under it. Whatever it is given stays text.
pub(super) struct Label(String);

impl Label {
    pub fn title(text: &str) -> Self {
        Self(format!("<b>{}</b>", escaped(text)))
    }

    pub fn line(mut self, text: &str) -> Self {
        if !text.is_empty() {
            let _ = write!(self.0, r#"<br/><font point-size="9">{}</font>"#, escaped(text));
        }
        self
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label=<{}>", self.0)
    }
}

/// Graphviz reads a label as XML, and then expands `\N` and its like.
fn escaped(text: &str) -> String {
    as_xml(&shortened(text)).replace('\\', r"\\")
}

pub(super) fn shortened(text: &str) -> String {
    const LONGEST: usize = 120;
    let mut characters = text.chars();
    let mut short: String = characters.by_ref().take(LONGEST).collect();
    short.extend(characters.next().map(|_| '…'));
    short
}

pub(super) fn as_xml(text: &str) -> String {
    let mut out = String::new();
    for character in text.chars() {
        match character {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&quot;"),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => out.push(char::REPLACEMENT_CHARACTER),
            _ => out.push(character),
        }
    }
    out
}

/// `1.5 MB`, in powers of ten, as the target's memory is given.
pub(super) fn bytes(count: f64) -> String {
    let units = ["kB", "MB", "GB", "TB"].into_iter().zip([1e3, 1e6, 1e9, 1e12]);
    match units.rev().find(|&(_, size)| count >= size) {
        Some((unit, size)) => format!("{:.1} {unit}", count / size),
        None => format!("{count:.0} B"),
    }
}

pub(super) fn ipu_name(ipu: Option<u16>) -> String {
    ipu.map_or("no IPU".to_owned(), |ipu| format!("IPU {ipu}"))
}

pub(super) fn stage_title(Placement { ipu, stage }: Placement) -> Label {
    let (stage, ipu) =
        (stage.map(|stage| format!("stage {stage}")), ipu.map(|ipu| format!("IPU {ipu}")));
    Label::title(&stage.into_iter().chain(ipu).collect::<Vec<_>>().join(" · "))
}

pub(super) fn stage_style(ipu: Option<u16>) -> String {
    let [dark, light] = colours(ipu);
    format!(r#"style="rounded,filled", color="{dark}", fillcolor="{light}", penwidth=1"#)
}

pub(super) fn loop_title(module: &Module, op: OpId) -> Label {
    let count = match module.trips(op) {
        Trips::Unbounded => String::new(),
        Trips::Literal(count) => format!(" to {count}"),
        Trips::Value(count) => format!(" to %{}", module.name(count)),
    };
    let condition = module.as_loop(op).and_then(|parts| parts.condition);
    let condition =
        condition.map(|condition| format!(" while %{}", module.name(condition.argument)));
    Label::title(&format!("loop{count}{}", condition.unwrap_or_default()))
}

fn names(module: &Module, values: &[ValueId]) -> String {
    let names: Vec<String> =
        values.iter().map(|&value| format!("%{}", module.name(value))).collect();
    names.join(", ")
}

pub(super) fn op(module: &Module, op: OpId) -> String {
    let (kind, attrs) = (module.kind(op), module.attrs(op));
    let results = names(module, module.results(op));
    let details = || entries_text(attrs.iter().filter(|(name, _)| *name != "callee"));
    let label =
        |title: &str| Label::title(title).line(&results).line(details().trim_end_matches(", "));
    match (kind, module.storage(op)) {
        (OpKind::IpuCopy, _) => copy(module, op),
        (OpKind::Constant, _) => {
            format!("{}, shape=note, style=filled", constant(module, op).line(&results))
        }
        (OpKind::If, _) => format!("{}, shape=diamond, style=filled", Label::title("if")),
        (OpKind::Return | OpKind::Yield, _) => {
            format!(r##"{}, fillcolor="#eaeef2""##, Label::title(kind.name()))
        }
        (OpKind::Call, _) => {
            let callee = attrs.get("callee").map(ToString::to_string).unwrap_or_default();
            format!("{}, peripheries=2", label(&format!("call {callee}")))
        }
        (_, Storage::View) => {
            format!(r#"{}, style="rounded,filled,dashed""#, label(&format!("{kind} (view)")))
        }
        (_, Storage::InPlace(_)) => {
            format!(r##"{}, color="#cf222e", penwidth=2"##, label(&format!("{kind} (in place)")))
        }
        (_, Storage::Fresh) => label(kind.name()).to_string(),
    }
}

fn copy(module: &Module, copy: OpId) -> String {
    let (attrs, stage) = (module.attrs(copy), module.placement(copy).stage);
    let (src, dst) = (attrs.get("src").map(ToString::to_string), copy_destination(attrs));
    let when = stage.map(|stage| format!(", from stage {stage}")).unwrap_or_default();
    let label =
        Label::title("ipu_copy").line(&format!("IPU {} → {dst}{when}", src.unwrap_or_default()));
    let [dark, _] = colours(Some(dst));
    format!(r#"{label}, style=filled, color="{dark}", fillcolor="{dark}", fontcolor=white"#)
}

fn constant(module: &Module, op: OpId) -> Label {
    const MOST_ELEMENTS: usize = 4;
    match module.constant(op) {
        Some(ConstantValue::Dense(dense))
            if dense.is_splat() || dense.ty().element_count() <= MOST_ELEMENTS =>
        {
            Label::title("constant").line(&dense.to_string())
        }
        Some(ConstantValue::File { path, .. }) => Label::title("constant").line(path),
        _ => Label::title("constant"),
    }
}

pub(super) fn join(module: &Module, branch: OpId) -> String {
    format!("{}, shape=ellipse, style=filled", Label::title(&names(module, module.results(branch))))
}

pub(super) fn argument(module: &Module, value: ValueId) -> String {
    let flags = module.argument_attrs(value);
    let details = match module.def(value) {
        Def::Argument(region, index) if matches!(module.owner(region), Owner::Op(_)) => {
            let form = module.loop_form(region);
            match index.checked_sub(1 + usize::from(form.has_condition)) {
                None if index == 0 => "index".to_owned(),
                None => "while".to_owned(),
                Some(rest) => if rest < form.carried { "carry" } else { "capture" }.to_owned(),
            }
        }
        _ => entries_text(flags.iter()),
    };
    let label = Label::title(&names(module, &[value])).line(details.trim_end_matches(", "));
    let shape = if flags.has("variable") { "cylinder" } else { "ellipse" };
    format!(r##"{label}, shape={shape}, style=filled, fillcolor="#f6f8fa", margin="0.06,0.03""##)
}

/// What an op does with the value on an edge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    Data,
    /// Into a copy, or out of one.
    Copy,
    View,
    Write,
}

/// It shows the value's type, and its name if its op has other results.
pub(super) fn value_edge(module: &Module, value: ValueId, kind: Edge) -> String {
    let ty = module.ty(value);
    let shape: String = ty.shape().iter().map(|size| format!("{size}x")).collect();
    let name = match module.producer(value) {
        Some(op) if module.results(op).len() > 1 => {
            format!(" %{}<br/>", escaped(module.name(value)))
        }
        _ => String::new(),
    };
    let style = match kind {
        Edge::Data => "",
        Edge::Copy => r##", color="#24292f", penwidth=2"##,
        Edge::View => ", style=dashed, arrowhead=empty",
        Edge::Write => r##", color="#cf222e", fontcolor="#cf222e", penwidth=2, dir=both"##,
    };
    format!("label=<{name} {shape}{} >{style}", ty.elem())
}

pub(super) fn after(is_tied: bool) -> String {
    let (label, width) = if is_tied { ("after, tied", 2.5) } else { ("after", 1.5) };
    let color = r##"color="#8250df", fontcolor="#8250df""##;
    format!(r#"label=" {label}", style=dotted, {color}, penwidth={width}"#)
}
