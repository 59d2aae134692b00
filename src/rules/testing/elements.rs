//! The elements that a rule is tested on.

use fastrand::Rng;

use crate::dialect::Attr;
use crate::rules::functions::as_float;
use crate::rules::{Bindings, Rule, Term};
use crate::tensor::{ElemType, Number, Tensor};

/// Where algebra on the reals fails for floats: no sign, no number, overflow, underflow, ties in
/// rounding, the first whole numbers that each type lacks, and what a first rounding makes a tie.
const HARD_FLOATS: [f64; 22] = [
    0.0,
    0.0,
    f64::INFINITY,
    f64::NAN,
    1.0,
    0.5,
    1.5,
    2.5,
    0.1,
    100.0,
    257.0,
    2049.0,
    65504.0,
    16_777_217.0,
    3e38,
    1.7e308,
    6e-8,
    1e-20,
    1e-45,
    5e-324,
    257.000_000_1,
    2_049.000_001,
];

#[derive(Clone, Copy)]
enum Style {
    Hard,
    /// Whole, so that elements are often equal, and can serve as indices.
    Small,
    /// So that a `log` or a `sqrt` gives a number.
    Positive,
    Ordinary,
    AnyBits,
}

pub(super) struct Elements {
    random: Rng,
    rounds: bool,
    /// The numbers that the rule mentions, beside which it may well change its behaviour.
    pub mentioned: Vec<f64>,
}

impl Elements {
    pub fn new(rule: &Rule) -> Self {
        let attrs = rule.pattern.ops.iter().chain(&rule.replacement.ops).flat_map(|op| &op.attrs);
        let expressions = attrs.map(|(_, value)| value).chain(&rule.conditions);
        let mentioned =
            expressions.flat_map(|each| each.walk()).filter_map(|part| match &part.term {
                Term::Literal(literal) => as_float(literal).filter(|number| number.is_finite()),
                _ => None,
            });
        Self { random: Rng::with_seed(0), rounds: rule.rounds, mentioned: mentioned.collect() }
    }

    pub fn for_arguments(&mut self, bindings: &Bindings<'_>) -> Vec<Tensor> {
        let shared = self.style();
        let fill = |argument| {
            let ty = bindings.ty(argument);
            let style = if self.random.bool() { shared } else { self.style() };
            Tensor::from_bits(ty.clone(), std::iter::repeat_with(|| self.element(ty.elem(), style)))
        };
        (0..bindings.rule.arguments).map(fill).collect()
    }

    /// A number for an attribute or a constant.
    pub fn number(&mut self, elem: ElemType) -> Attr {
        let style = self.style();
        let bits = self.element(elem, style);
        match elem.is_float() {
            true => Attr::Float(f64::decode(elem, bits)),
            false => Attr::Int(i128::decode(elem, bits) as i64),
        }
    }

    fn style(&mut self) -> Style {
        use Style::{AnyBits, Hard, Ordinary, Positive, Small};
        [Hard, Hard, Hard, Small, Small, Positive, Ordinary, AnyBits][self.random.usize(..8)]
    }

    fn element(&mut self, elem: ElemType, style: Style) -> u64 {
        let random = &mut self.random;
        if elem == ElemType::I1 {
            return random.bool().into();
        } else if matches!(style, Style::Hard)
            && random.u8(..4) == 0
            && let Some(mentioned) = random.choice(&self.mentioned)
        {
            let other = random.choice(&self.mentioned).filter(|&&it| it != 0.0).unwrap_or(&1.0);
            let near = match random.u8(..8) {
                0 => mentioned / other,
                1 => mentioned - other,
                2 => mentioned * 2.0,
                _ => mentioned + [0.0, 0.0, 0.0, 1.0, -1.0, 0.5, -0.5][random.usize(..7)],
            };
            let is_tame = !self.rounds || near.abs() < 1e6 && near.to_bits() != (-0f64).to_bits();
            return if is_tame { near } else { 1.0 }.encode(elem);
        }
        if elem.is_float() {
            self.float(elem, style)
        } else {
            self.integer(elem, style).encode(elem)
        }
    }

    fn float(&mut self, elem: ElemType, style: Style) -> u64 {
        let random = &mut self.random;
        let sign = if random.bool() { 1.0 } else { -1.0 };
        let number = match (style, self.rounds) {
            (Style::Small, _) => random.i8(-2..=3).into(),
            (Style::Positive, _) => 0.125 + 3.0 * random.f64(),
            (Style::Ordinary, _) => sign * 4.0 * random.f64(),
            (Style::Hard, false) => sign * HARD_FLOATS[random.usize(..HARD_FLOATS.len())],
            (Style::AnyBits, false) => f64::decode(elem, random.u64(..) >> (64 - 8 * elem.size())),
            (Style::Hard | Style::AnyBits, true) => sign * (8.0 * random.f64() - 4.0).exp2(),
        };
        number.encode(elem)
    }

    fn integer(&mut self, elem: ElemType, style: Style) -> i128 {
        let (random, (least, most)) = (&mut self.random, elem.range().into_inner());
        match style {
            Style::Small => random.i128(least.max(-2)..=3),
            Style::Positive => random.i128(0..=1),
            Style::Ordinary => random.i128(least.max(-20)..=70),
            Style::AnyBits => random.i128(least..=most),
            Style::Hard => {
                let power = 1 << random.usize(..8 * elem.size());
                // Just past a tie of `f32`, and a tie once it is an `f64`.
                let tie = (most + 1) / 2 + ((most + 1) >> 25) + 1;
                [0, 1, -1, 2, least, least, least + 1, most, power, power + 1, tie]
                    [random.usize(..11)]
            }
        }
    }
}
