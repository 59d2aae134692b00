//! Draws types and attributes that have a fair chance of fitting each other.

use fastrand::Rng;

use super::elements::Elements;
use crate::dialect::rearranging::SHAPE;
use crate::dialect::{Attr, AttrKind, AttrSpec, OpKind};
use crate::rules::Rule;
use crate::tensor::{ElemType, Shape, Type};

/// More than a byte can count, or a `bf16`.
const LONG: usize = 300;
/// The largest size that is tried because the rule mentions it.
const LONGEST: usize = 1 << 14;

pub(super) struct Draw {
    pub random: Rng,
    pub elements: Elements,
    /// What most values of this instance have.
    elem: ElemType,
    /// The few sizes of this instance, so that axes are often equal and often not.
    sizes: [usize; 3],
    /// The size of one long axis, if this instance may have one.
    long: Option<usize>,
    has_long_axis: bool,
    /// The shapes that the pattern reshapes or expands to, which chance would seldom fit.
    mentioned_shapes: Vec<Vec<i64>>,
    /// The types of its values so far.
    pub earlier: Vec<Type>,
    /// Once a case has failed, its element type. Instances are then small, and often of that type.
    pub suspect: Option<ElemType>,
}

impl Draw {
    pub fn new(rule: &Rule) -> Self {
        let (random, elements) = (Rng::with_seed(1), Elements::new(rule));
        let shapes = rule.pattern.ops.iter().filter_map(|op| op.attr(SHAPE.name())?.as_literal());
        let shapes = shapes.filter_map(|it| it.as_list()?.iter().map(Attr::as_int).collect());
        Self {
            random,
            elements,
            elem: ElemType::F32,
            sizes: [1; 3],
            long: None,
            has_long_axis: false,
            mentioned_shapes: shapes.collect(),
            earlier: Vec::new(),
            suspect: None,
        }
    }

    pub fn start_instance(&mut self) {
        use ElemType::{F32, F64, I8, I32};
        self.earlier.clear();
        self.elem = match self.random.bool() {
            true => self.pick(&[F32, F32, F32, F64, I32, I8]),
            false => self.pick(&ElemType::ALL),
        };
        let other = self.mentioned_up_to(64).unwrap_or(5);
        self.sizes = self.pick(&[
            [1, 1, 2],
            [2, 2, 2],
            [2, 2, 2],
            [3, 3, 3],
            [1, 2, 3],
            [2, 3, 2],
            [2, 3, 4],
            [0, 1, 2],
            [1, 2, other],
            [1, 2, 7],
        ]);
        self.long = match self.mentioned_up_to(LONGEST).filter(|&size| size > 7) {
            Some(mentioned) if self.one_in(8) => Some(mentioned),
            _ => self.one_in(32).then_some(LONG),
        };
        if let Some(suspect) = self.suspect {
            (self.elem, self.sizes) = (self.pick(&[suspect, suspect, F32]), [1, 2, 2]);
            self.long = None;
        }
    }

    /// Forgets all but the first `known` values, to draw the next ones again.
    pub fn rewind(&mut self, known: usize) {
        self.earlier.truncate(known);
        let has = |long| self.earlier.iter().any(|ty| ty.shape().contains(&long));
        self.has_long_axis = self.long.is_some_and(has);
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    /// A whole number at or just above one that the rule mentions.
    fn mentioned_up_to(&mut self, most: usize) -> Option<usize> {
        let number = self.random.choice(&self.elements.mentioned)?.abs() as usize;
        Some(number.saturating_add(self.random.usize(..2))).filter(|&number| number <= most)
    }

    pub fn size(&mut self) -> usize {
        match self.long {
            Some(long) if !self.has_long_axis && self.random.bool() => {
                self.has_long_axis = true;
                long
            }
            _ => self.sizes[self.random.usize(..3)],
        }
    }

    /// After some `failures`, this strays further from what the other values have.
    pub fn elem(&mut self, beside: Option<&Type>, failures: usize) -> ElemType {
        match self.random.u8(..if failures == 0 { 16 } else { 8 }) {
            0 => self.pick(&ElemType::ALL),
            1 | 2 if failures > 0 => self.pick(&[ElemType::I1, ElemType::I64, ElemType::F32]),
            3 | 4 => self.elem,
            _ => beside.map_or(self.elem, Type::elem),
        }
    }

    /// A shape for an operand, often one that some op would take with the operand `beside` it.
    pub fn shape(&mut self, beside: Option<&Type>) -> Shape {
        let model = match beside {
            Some(beside) if !self.one_in(4) => Some(beside),
            _ => self.random.choice(&self.earlier),
        };
        let Some(mut shape) = model.map(|ty| Shape::from_slice(ty.shape())) else {
            return self.any_shape();
        };
        let (rank, size) = (shape.len(), self.size());
        match self.random.u8(..12) {
            0 | 1 => return self.any_shape(),
            2 => shape.clear(),
            3 => shape.insert(0, size),
            4 if rank > 0 => _ = shape.drain(..self.random.usize(..rank)),
            5 if rank > 0 => shape[self.random.usize(..rank)] = self.pick(&[1, size]),
            6 if rank > 0 => shape = [shape[self.random.usize(..rank)]][..].into(),
            7 if rank > 1 => (shape[rank - 2], shape[rank - 1]) = (shape[rank - 1], size),
            _ => {}
        }
        shape
    }

    fn any_shape(&mut self) -> Shape {
        if let Some(shape) = self.mentioned_shape() {
            return shape;
        }
        let mentioned = self.mentioned_up_to(8).filter(|_| self.one_in(8));
        let rank = mentioned
            .or_else(|| self.one_in(48).then_some(5))
            .unwrap_or_else(|| self.pick(&[0, 1, 1, 2, 2, 2, 3, 3, 3, 4]));
        let rank = if self.suspect.is_some() { self.random.usize(..=rank) } else { rank };
        (0..rank).map(|_| self.size()).collect()
    }

    /// At times, one that could be reshaped or expanded to a shape in the pattern.
    fn mentioned_shape(&mut self) -> Option<Shape> {
        let sizes =
            self.random.choice(&self.mentioned_shapes).cloned().filter(|_| self.one_in(4))?;
        let mut shape: Shape =
            sizes.into_iter().map(|it| it.try_into().unwrap_or_else(|_| self.size())).collect();
        if let Some(axis) = self.random.choice(1..shape.len()) {
            match self.random.u8(..4) {
                0 => shape[axis] = 1,
                1 => shape.swap(axis - 1, axis),
                2 => shape[axis - 1] = shape.remove(axis).saturating_mul(shape[axis - 1]),
                _ => {}
            }
        }
        Some(shape)
    }

    /// A shape that `shape` broadcasts to.
    fn expanded(&mut self, shape: &[usize]) -> Shape {
        let first = self.one_in(3).then_some(1);
        let sizes = first.into_iter().chain(shape.iter().copied());
        sizes.map(|size| if size == 1 { self.size() } else { size }).collect()
    }

    /// A value for an attribute of an op whose first operand has the type `first`.
    pub fn attr(&mut self, kind: OpKind, spec: &AttrSpec, first: &Type) -> Attr {
        let earlier = self.random.choice(&self.earlier).cloned().filter(|_| self.random.bool());
        let mentioned = self.mentioned_up_to(64).filter(|_| self.one_in(4));
        match (spec.kind, earlier) {
            (AttrKind::Flag, _) => Attr::Bool(self.random.bool()),
            (AttrKind::Float, _) => self.elements.number(spec.held_as.unwrap_or(first.elem())),
            (AttrKind::Elem, Some(earlier)) => Attr::Elem(earlier.elem()),
            (AttrKind::Shape, _) if kind == OpKind::Expand && !self.one_in(4) => {
                Attr::sizes(&self.expanded(first.shape()))
            }
            (AttrKind::Shape, _) if kind == OpKind::Reshape && self.one_in(4) => {
                let mut shape = Shape::from_slice(first.shape());
                shape.insert(self.random.usize(..=first.rank()), 1);
                Attr::sizes(&shape)
            }
            (AttrKind::Shape, Some(earlier)) => Attr::sizes(earlier.shape()),
            (AttrKind::Shape, _) if self.random.bool() => Attr::sizes(&self.shape(Some(first))),
            (AttrKind::Int, _) => Attr::Int(mentioned.unwrap_or_else(|| self.size()) as i64),
            _ if !spec.is_required() && self.one_in(4) => {
                spec.default_value(first.rank()).unwrap_or(Attr::Bool(false))
            }
            (AttrKind::PerSpatialAxis, Some(_)) => {
                Attr::ints((2..first.rank()).map(|_| self.random.i64(1..=2)))
            }
            (AttrKind::PerAxis, Some(_)) => {
                Attr::ints((0..first.rank()).map(|_| self.random.i64(1..=2)))
            }
            _ => spec.plausible_value(first, &mut self.random),
        }
    }
}
