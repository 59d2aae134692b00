//! Draws every op of a module for Graphviz.
//!
//! A region is a box, and inside it each stage is a cluster. Copies sit between the clusters, and
//! an argument or an unplaced constant sits with its earliest user. Nodes are named by ids, so text
//! from the input appears only in labels, which `look` escapes. Time is linear.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

use super::look::{self, Edge, Label};
use crate::base::{Id, Table};
use crate::ir::{Def, FuncId, Module, OpId, OpKind, Placement, RegionId, Storage, Trips, ValueId};

pub(crate) fn print_dot(module: &Module, sink: &mut dyn Write) -> io::Result<()> {
    let (out, earliest_users) =
        (io::BufWriter::new(sink as &mut dyn Write), earliest_users(module));
    let mut drawing = Drawing { module, out, earliest_users, depth: 1, clusters: 0 };
    writeln!(drawing.out, "digraph {{")?;
    look::DEFAULTS.iter().try_for_each(|defaults| drawing.line(defaults))?;
    module.functions().try_for_each(|function| drawing.function(function))?;
    module.walk_all().try_for_each(|op| drawing.edges(op))?;
    writeln!(drawing.out, "}}")?;
    drawing.out.flush()
}

/// For each value, its user in the lowest stage, or else its first.
fn earliest_users(module: &Module) -> Table<ValueId, Option<(u32, OpId)>> {
    let mut users = Table::<ValueId, Option<(u32, OpId)>>::default();
    for op in module.walk_all() {
        let stage = module.effective_placement(op).stage.map_or(u32::MAX, u32::from);
        let rank = stage.saturating_mul(2) | u32::from(module.kind(op) == OpKind::IpuCopy);
        for &value in module.operands(op) {
            if users[value].is_none_or(|(best, _)| rank < best) {
                users[value] = Some((rank, op));
            }
        }
    }
    users
}

#[derive(Clone, Copy)]
enum Node {
    Op(OpId),
    Argument(ValueId),
    /// Where the branches of an `if` meet.
    Join(OpId),
    /// A constant drawn again, for an op's operand with this index.
    Repeat(OpId, usize),
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Op(op) => write!(f, "op{}", op.index()),
            Self::Argument(value) => write!(f, "arg{}", value.index()),
            Self::Repeat(op, index) => write!(f, "op{}_{index}", op.index()),
            Self::Join(op) => write!(f, "join{}", op.index()),
        }
    }
}

struct Drawing<'a> {
    module: &'a Module,
    out: io::BufWriter<&'a mut dyn Write>,
    earliest_users: Table<ValueId, Option<(u32, OpId)>>,
    depth: usize,
    clusters: usize,
}

impl Drawing<'_> {
    fn function(&mut self, function: FuncId) -> io::Result<()> {
        let module = self.module;
        let title = Label::title(&module.symbol(function).to_string());
        self.cluster(&title, look::FUNCTION, |this| {
            this.region(module.body(function), Placement::NONE)
        })
    }

    /// `around` is the placement that the clusters around the region already show.
    fn region(&mut self, region: RegionId, around: Placement) -> io::Result<()> {
        let module = self.module;
        let shown = module.arguments(region).iter().skip(self.has_unused_index(region).into());
        let arguments = shown.map(|&value| Node::Argument(value));
        let mut groups = BTreeMap::<_, Vec<Node>>::new();
        let ops = module.ops(region).flat_map(|op| {
            let indices = 0..module.operands(op).len();
            let this = &*self;
            indices.filter_map(move |index| this.repeat(op, index)).chain([Node::Op(op)])
        });
        for node in arguments.chain(ops) {
            let Placement { ipu, stage } = self.placement(node, region).or(around);
            groups.entry((stage, ipu)).or_default().push(node);
        }
        for ((stage, ipu), nodes) in groups {
            let placement = Placement { ipu, stage };
            let draw =
                |this: &mut Self| nodes.iter().try_for_each(|&node| this.node(node, placement));
            if placement == around {
                draw(self)?;
            } else {
                self.cluster(&look::stage_title(placement), &look::stage_style(ipu), draw)?;
            }
        }
        Ok(())
    }

    /// An unplaced constant is drawn again beside each later user. Edges across a whole model would
    /// hide its shape, and make Graphviz very slow.
    fn repeat(&self, user: OpId, index: usize) -> Option<Node> {
        let (module, value) = (self.module, self.module.operands(user)[index]);
        let (maker, (_, earliest)) = module.producer(value).zip(self.earliest_users[value])?;
        let is_everywhere =
            module.kind(maker) == OpKind::Constant && module.placement(maker).ipu.is_none();
        (is_everywhere && user != earliest && module.kind(user) != OpKind::Loop)
            .then_some(Node::Repeat(user, index))
    }

    /// Whether a region is the body of a loop whose index no edge touches.
    fn has_unused_index(&self, region: RegionId) -> bool {
        let module = self.module;
        module.parent(module.terminator(region)).is_some_and(|op| {
            module.kind(op) == OpKind::Loop
                && self.earliest_users[module.arguments(region)[0]].is_none()
                && !matches!(module.trips(op), Trips::Value(_))
                && module.after(op).is_empty()
                && module.parent(op).is_none_or(|outer| module.kind(outer) != OpKind::If)
        })
    }

    /// Which cluster of its region a node belongs to.
    fn placement(&self, node: Node, region: RegionId) -> Placement {
        let module = self.module;
        let of_op = |op| match module.kind(op) {
            OpKind::IpuCopy => Placement::NONE,
            _ => module.placement(op),
        };
        let with_user = |value: ValueId| {
            let user =
                self.earliest_users[value].and_then(|(_, user)| module.ancestor_in(user, region));
            let is_there =
                |at: &Placement| module.producing_ipu(value).is_none_or(|ipu| at.ipu == Some(ipu));
            user.map(of_op).filter(is_there).unwrap_or_default()
        };
        match node {
            Node::Argument(value) => with_user(value),
            Node::Op(op) if module.kind(op) == OpKind::Constant && of_op(op).ipu.is_none() => {
                with_user(module.result(op))
            }
            Node::Op(op) | Node::Join(op) | Node::Repeat(op, _) => of_op(op),
        }
    }

    fn node(&mut self, node: Node, at: Placement) -> io::Result<()> {
        let module = self.module;
        match node {
            Node::Op(op) if module.kind(op) == OpKind::Loop => {
                self.cluster(&look::loop_title(module, op), look::BODY, |this| {
                    this.region(module.regions(op)[0], at)
                })
            }
            Node::Op(op) if module.kind(op) == OpKind::If => self.branch(op, at),
            Node::Op(op) => self.line(format_args!("{node} [{}]", look::op(module, op))),
            Node::Argument(value) => {
                self.line(format_args!("{node} [{}]", look::argument(module, value)))
            }
            Node::Repeat(user, index) => {
                let mut constant = module.producer(module.operands(user)[index]).into_iter();
                constant
                    .try_for_each(|op| self.line(format_args!("{node} [{}]", look::op(module, op))))
            }
            Node::Join(op) => self.line(format_args!("{node} [{}]", look::join(module, op))),
        }
    }

    fn branch(&mut self, op: OpId, at: Placement) -> io::Result<()> {
        let module = self.module;
        self.line(format_args!("{} [{}]", Node::Op(op), look::op(module, op)))?;
        for (&region, title) in module.regions(op).iter().zip(["then", "else"]) {
            self.cluster(&Label::title(title), look::BODY, |this| this.region(region, at))?;
        }
        if module.results(op).is_empty() { Ok(()) } else { self.node(Node::Join(op), at) }
    }

    /// The edges that end at an op.
    fn edges(&mut self, op: OpId) -> io::Result<()> {
        let module = self.module;
        for constraint in module.after(op) {
            self.edge(self.source(constraint.value), self.head(op), &look::after(constraint.tied))?;
        }
        if module.kind(op) == OpKind::Loop {
            return self.loop_edges(op);
        }
        for (index, &value) in module.operands(op).iter().enumerate() {
            let kind = match module.storage(op) {
                Storage::InPlace(target) if index == usize::from(target) => Edge::Write,
                Storage::View => Edge::View,
                _ if module.kind(op) == OpKind::IpuCopy => Edge::Copy,
                _ => Edge::Data,
            };
            match self.repeat(op, index) {
                Some(repeat) => {
                    self.edge(repeat, Node::Op(op), &look::value_edge(module, value, kind))?
                }
                None => self.value_edge(value, Node::Op(op), kind)?,
            }
        }
        for &region in module.regions(op) {
            let end = Node::Op(module.terminator(region));
            let first = module.first_op(region).map_or(end, |first| self.head(first));
            self.edge(Node::Op(op), first, look::CONTROL)?;
            if !module.results(op).is_empty() {
                self.edge(end, Node::Join(op), "")?;
            }
        }
        Ok(())
    }

    fn loop_edges(&mut self, op: OpId) -> io::Result<()> {
        let Some(parts) = self.module.as_loop(op) else { return Ok(()) };
        if let Trips::Value(count) = parts.trips {
            self.value_edge(count, Node::Argument(parts.index), Edge::Data)?;
        }
        for (operand, argument) in self.module.loop_bindings(op) {
            self.value_edge(operand, Node::Argument(argument), Edge::Data)?;
        }
        let end = Node::Op(self.module.terminator(parts.body));
        let carried = parts.carried.iter().map(|carried| carried.argument);
        let mut updated = carried.chain(parts.condition.map(|condition| condition.argument));
        updated.try_for_each(|argument| self.edge(Node::Argument(argument), end, look::BACK_EDGE))
    }

    fn value_edge(&mut self, value: ValueId, to: Node, kind: Edge) -> io::Result<()> {
        let is_copied = kind == Edge::Data
            && self
                .module
                .producer(value)
                .is_some_and(|op| self.module.kind(op) == OpKind::IpuCopy);
        let kind = if is_copied { Edge::Copy } else { kind };
        self.edge(self.source(value), to, &look::value_edge(self.module, value, kind))
    }

    /// The node that a value leaves from.
    fn source(&self, value: ValueId) -> Node {
        let Def::Result(op, _) = self.module.def(value) else { return Node::Argument(value) };
        match self.module.kind(op) {
            OpKind::Loop => Node::Op(self.module.terminator(self.module.regions(op)[0])),
            OpKind::If => Node::Join(op),
            _ => Node::Op(op),
        }
    }

    /// The node that stands for the start of an op. A loop has its index.
    fn head(&self, op: OpId) -> Node {
        match self.module.kind(op) {
            OpKind::Loop => Node::Argument(self.module.arguments(self.module.regions(op)[0])[0]),
            _ => Node::Op(op),
        }
    }

    fn edge(&mut self, from: Node, to: Node, attributes: &str) -> io::Result<()> {
        self.line(format_args!("{from} -> {to} [{attributes}]"))
    }

    fn cluster(
        &mut self,
        title: &Label,
        style: &str,
        contents: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let number = self.clusters;
        self.line(format_args!("subgraph cluster{number} {{"))?;
        (self.clusters, self.depth) = (number + 1, self.depth + 1);
        self.line(format_args!("graph [{title}, {style}]"))?;
        contents(self)?;
        self.depth -= 1;
        self.line("}")
    }

    fn line(&mut self, text: impl fmt::Display) -> io::Result<()> {
        writeln!(self.out, "{:indent$}{text}", "", indent = 2 * self.depth)
    }
}
