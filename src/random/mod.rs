//! Seeded random programs for property tests. They are always valid, and most of them run.
//!
//! Plain ops come from the op table: attributes are drawn by their declared kind until inference
//! accepts them, so a new op is covered with no work here.

mod attributes;
mod control;
mod forwarding;
mod idioms;
mod matched;
mod ops;
mod pass_tests;
mod staged;
mod staged_tests;
mod tests;

use fastrand::Rng;

use crate::analysis::{Analyses, Unordered};
use crate::base::Table;
use crate::ir::{
    After, Attr, Attrs, Dense, ElemType, FuncId, Module, Placement, Point, RegionId, Tensor, Type,
    ValueId,
};
use crate::rewrite::{NewOp, Rewriter};

/// What a program may hold. Each program leaves out some of that too, since faults that need many
/// of one feature hide when every feature is always there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mix {
    /// The most statements in the entry's own region.
    pub statements: usize,
    pub views: bool,
    pub writes: bool,
    /// Loops and branches.
    pub control: bool,
    pub calls: bool,
    /// Host transfers and opaque ops.
    pub effects: bool,
    /// Several replicas, with collectives.
    pub replicas: bool,
    /// `after`, hints and the user's attributes.
    pub annotations: bool,
    pub placement: Placing,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Placing {
    Never,
    /// Every op has an IPU, which rises along the text; most programs have stages too.
    InStages,
    /// Either of those, or any op anywhere with copies among them.
    Anyhow,
    /// The entry is a loop of several stages, with a few ops around it.
    StagedLoop,
    /// Every op is here.
    At(Placement),
}

impl Mix {
    pub const EVERYTHING: Self = Self {
        statements: 16,
        views: true,
        writes: true,
        control: true,
        calls: true,
        effects: true,
        replicas: true,
        annotations: true,
        placement: Placing::Anyhow,
    };

    fn thinned(self, random: &mut Rng) -> Self {
        let placement = match self.placement {
            Placing::Anyhow => [Placing::Never, Placing::Never, Placing::InStages, Placing::Anyhow]
                [random.usize(..4)],
            fixed => fixed,
        };
        let mut keep = |allowed: bool, percent: u32| allowed && random.u32(..100) < percent;
        Self {
            views: keep(self.views, 70),
            writes: keep(self.writes, 70),
            control: keep(self.control, 70),
            calls: keep(self.calls, 50),
            effects: keep(self.effects, 40),
            replicas: keep(self.replicas, 30),
            annotations: keep(self.annotations, 40),
            placement,
            statements: self.statements,
        }
    }
}

/// The seeds of a property test. `GRAPH_OPT_CASES` sets how many, and `GRAPH_OPT_SEED` the first.
pub(crate) fn seeds(default_count: u64) -> std::ops::Range<u64> {
    let setting =
        |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let first = setting("GRAPH_OPT_SEED").unwrap_or(0);
    first..first + setting("GRAPH_OPT_CASES").unwrap_or(default_count)
}

pub(crate) fn program(seed: u64, mix: &Mix) -> Module {
    let mut random = Rng::with_seed(seed);
    let mix = mix.thinned(&mut random);
    let mut module = Module::default();
    module.rewrite(|module| {
        if mix.replicas {
            module.set_module_attrs(
                Attrs::new().with("replicas", Attr::Int([2, 2, 4][random.usize(..3)])),
            );
        }
        let entry = module.add_function("main", false);
        let elem = if random.bool() {
            ElemType::F32
        } else {
            ElemType::ALL[random.usize(..ElemType::ALL.len())]
        };
        let (region, has_stages) = (module.body(entry), random.u32(..4) > 0);
        let (visible, is_read_only, callees, to_return) = Default::default();
        let mut generator = Generator {
            module,
            random,
            mix,
            elem,
            region,
            depth: 0,
            stage: 0,
            has_stages,
            visible,
            is_read_only,
            callees,
            to_return,
        };
        match mix.placement {
            Placing::StagedLoop => generator.staged_entry(entry),
            _ => generator.entry(entry),
        }
    });
    // Most programs with writes would otherwise fail `verify-alias`, and not test what keeps it.
    if !seed.is_multiple_of(4) {
        module.rewrite(|module| {
            for pair in &Analyses::default().get::<Unordered>(module).pairs {
                let value = module.result(pair.earlier);
                module.add_after(pair.later, After { value, tied: false });
            }
        });
    }
    module
}

struct Generator<'r, 'm> {
    module: &'r mut Rewriter<'m>,
    random: Rng,
    mix: Mix,
    /// The element type of most values.
    elem: ElemType,
    region: RegionId,
    depth: usize,
    stage: u16,
    has_stages: bool,
    visible: Vec<ValueId>,
    /// Whether writing the value might be a run-time error.
    is_read_only: Table<ValueId, bool>,
    callees: Vec<FuncId>,
    /// Values that their function returns, if they are still visible at its end.
    to_return: Vec<ValueId>,
}

/// Mostly square, where a mixed-up axis still gives a valid type.
const SHAPES: &[&[usize]] = &[
    &[2, 2],
    &[2, 2],
    &[2, 2],
    &[2, 2, 2],
    &[2, 2, 2],
    &[3, 3],
    &[2, 3],
    &[4, 4],
    &[2],
    &[4],
    &[],
    &[1],
    &[1, 2, 2],
    &[2, 1, 3],
    &[1, 2, 3, 3],
    &[2, 2, 2, 2],
    &[0, 2],
];

impl Generator<'_, '_> {
    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    fn any_type(&mut self, elem: ElemType) -> Type {
        Type::new(elem, self.pick(SHAPES)).expect("the shapes are small")
    }

    /// A visible value, more likely a recent one.
    fn any_value(&mut self) -> ValueId {
        self.value_where(|_| true).expect("a function has an argument")
    }

    fn value_where(&mut self, test: impl Fn(&Type) -> bool) -> Option<ValueId> {
        let fitting: Vec<ValueId> =
            self.visible.iter().copied().filter(|&value| test(self.module.ty(value))).collect();
        let reach = if self.random.bool() { fitting.len().min(3) } else { fitting.len() };
        (reach > 0).then(|| fitting[fitting.len() - 1 - self.random.usize(..reach)])
    }

    fn value_of_type(&mut self, ty: &Type) -> ValueId {
        self.value_where(|other| other == ty).unwrap_or_else(|| self.any_constant(ty.clone()))
    }

    fn any_constant(&mut self, ty: Type) -> ValueId {
        let mut tensor = Tensor::zeros(ty);
        let is_float = tensor.elem().is_float();
        let numbers: &[f64] = if is_float {
            &[0.0, -0.0, 1.0, 2.0, -1.5, 0.1, 3.0]
        } else {
            &[0.0, 1.0, 1.0, 2.0, 3.0, -1.0]
        };
        tensor.fill(std::iter::repeat_with(|| self.pick(numbers)));
        self.constant(tensor)
    }

    fn scalar(&mut self, elem: ElemType, value: i128) -> ValueId {
        self.constant(Tensor::scalar(elem, value))
    }

    fn constant(&mut self, tensor: Tensor) -> ValueId {
        let value = self
            .module
            .insert_value(Point::End(self.region), NewOp::constant(Dense::new(tensor)).named("c"));
        self.is_read_only[value] = true;
        self.visible.push(value);
        value
    }

    fn placement(&mut self) -> Placement {
        match self.mix.placement {
            Placing::Never | Placing::StagedLoop => Placement::NONE,
            Placing::At(placement) => placement,
            Placing::InStages => {
                self.stage += u16::from(self.chance(15));
                let ipu = if self.has_stages {
                    [0, 1, 1, 2, 0, 3][usize::from(self.stage) % 6]
                } else {
                    self.stage
                };
                Placement { ipu: Some(ipu), stage: self.has_stages.then_some(self.stage) }
            }
            Placing::Anyhow => {
                let ipu = self.random.u16(..4);
                Placement {
                    ipu: self.chance(60).then_some(ipu),
                    stage: self.chance(60).then_some(ipu),
                }
            }
        }
    }

    fn entry(&mut self, entry: FuncId) {
        let mut ty = self.any_type(self.elem);
        for _ in 0..self.random.usize(1..=4) {
            let argument = self.module.add_argument(entry, "x", ty.clone());
            let flags: &[&str] = self.pick(&[
                &[][..],
                &[],
                &[],
                &[],
                &["variable"],
                &["variable", "per_replica"],
                &["optimizer"],
                &["broadcast"],
            ]);
            self.module.set_argument_attrs(
                argument,
                flags.iter().map(|&flag| (flag, Attr::Flag)).collect(),
            );
            self.is_read_only[argument] = flags == ["optimizer"];
            self.visible.push(argument);
            if self.chance(30) {
                ty = self.any_type(self.elem);
            }
        }
        for (name, elem) in [("flag", ElemType::I1), ("n", ElemType::I32)] {
            let argument = self.module.add_argument(entry, name, Type::scalar(elem));
            if self.chance(70) {
                self.module
                    .set_argument_attrs(argument, Attrs::new().with("broadcast", Attr::Flag));
            }
            self.visible.insert(0, argument);
        }
        self.statements(self.mix.statements);
        self.return_some(4);
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..self.random.usize(most / 4..=most) {
            match self.random.u32(..100) {
                0..10 if self.mix.control && self.depth < 3 => self.loop_op(),
                10..14 if self.mix.control && self.depth < 3 => self.branch(),
                14..22 if self.mix.calls && self.depth < 3 => self.call(),
                22..28 => self.repeat_recent_ops(),
                28..34 => _ = self.transposes(),
                34..46 if self.mix.writes => self.write(),
                46..56 if self.mix.views => self.view(),
                56..60 if self.mix.placement == Placing::Anyhow => self.copy(),
                60..63 => {
                    let value = self.any_value();
                    self.hand_on(value);
                }
                63..66 if self.mix.writes && self.mix.annotations => {
                    self.order_through_constant();
                }
                66..72 if self.mix.calls && self.depth < 3 => self.overwrite_after_call(),
                _ => self.any_op(),
            }
        }
    }

    fn return_some(&mut self, most: usize) {
        let mut results: Vec<ValueId> =
            (0..self.random.usize(1..=most)).map(|_| self.any_value()).collect();
        results.extend(self.to_return.iter().filter(|value| self.visible.contains(value)));
        self.module.set_operands(self.module.terminator(self.region), &results);
    }
}
