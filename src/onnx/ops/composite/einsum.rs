//! General products, as batches of matrix products.

use std::collections::BTreeMap;

use super::{Composer, Outcome, Term, invalid, required};
use crate::ir::OpKind;
use crate::tensor::Shape;

/// What an equation calls an axis. In this order they make up an output that is left implicit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// One of the axes of an ellipsis, counted back from its end, which is -1.
    Ellipsis(isize),
    Letter(u8),
}

/// A tensor with a label for each axis.
struct Factor<'c> {
    term: Term<'c>,
    labels: Vec<Label>,
}

type Sizes = BTreeMap<Label, usize>;

/// The labels of one side of an equation. Any ellipsis stands for `ellipsis(letters)` axes.
fn parse(text: &str, ellipsis: impl FnOnce(usize) -> usize) -> Outcome<Vec<Label>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    if !before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_alphabetic()) {
        return invalid(format!("`{text}` must be letters, with one `...` at most"));
    }
    let count = if before == text { 0 } else { ellipsis(before.len() + after.len()) };
    let dots = (-(count as isize)..0).map(Label::Ellipsis);
    Ok(before
        .bytes()
        .map(Label::Letter)
        .chain(dots)
        .chain(after.bytes().map(Label::Letter))
        .collect())
}

pub(super) fn einsum(node: Composer<'_>) -> Outcome<Term<'_>> {
    let equation = required("equation", node.string("equation")?)?;
    let equation = String::from_utf8_lossy(equation).replace(' ', "");
    let (inputs, output) =
        equation.split_once("->").map_or((&*equation, None), |(a, b)| (a, Some(b)));
    if inputs.split(',').count() != node.inputs.len() {
        return invalid("its equation needs one term for each input");
    }
    let (mut factors, mut sizes) = (Vec::new(), Sizes::new());
    for (index, text) in inputs.split(',').enumerate() {
        let term = node.operand(index).widened();
        let labels = parse(text, |letters| term.rank().saturating_sub(letters))?;
        let fits = |(&label, size): (&Label, usize)| {
            let common = sizes.entry(label).or_insert(1);
            *common = if *common == 1 { size } else { *common };
            size == 1 || size == *common
        };
        if labels.len() != term.rank() || !labels.iter().zip(term.shape()).all(fits) {
            return invalid(format!("`{text}` does not fit {}", node.operand(index).ty()));
        }
        factors.push(Factor { term, labels });
    }
    let broadcasts = |factor: &Factor<'_>| {
        let mut axes = factor.labels.iter().zip(factor.term.shape());
        axes.any(|(label, size)| matches!(label, Label::Letter(_)) && size != sizes[label])
    };
    if factors.iter().any(broadcasts) {
        // ONNX's own shape inference would contradict the result.
        node.with(|build| build.stays_in_line = true);
    }
    // How often each label is still to be met, in the factors and then in the output.
    let mut uses = BTreeMap::<Label, usize>::new();
    factors.iter().flat_map(|it| &it.labels).for_each(|&it| *uses.entry(it).or_default() += 1);
    let is_ellipsis = |label: &Label| matches!(label, Label::Ellipsis(_));
    let output = match output {
        Some(text) => parse(text, |_| sizes.keys().filter(|label| is_ellipsis(label)).count())?,
        None => uses.keys().copied().filter(|it| is_ellipsis(it) || uses[it] == 1).collect(),
    };
    for (index, label) in output.iter().enumerate() {
        match uses.get_mut(label).filter(|_| !output[..index].contains(label)) {
            Some(count) => *count += 1,
            None => return invalid("its output repeats a letter, or has one that no input has"),
        }
    }
    let mut product: Option<Factor<'_>> = None;
    for factor in factors {
        factor.labels.iter().for_each(|label| *uses.entry(*label).or_default() -= 1);
        let (factor, is_needed) = (factor.without_repeats(node, &sizes), |it: &Label| uses[it] > 0);
        product = Some(match product {
            None => factor.summed(is_needed),
            Some(left) => left.times(factor, is_needed, &sizes),
        });
    }
    let product = required("an input", product)?.summed(|label| output.contains(label));
    Ok(product.arranged(&output).cast(node.operand(0).elem()))
}

impl<'c> Factor<'c> {
    /// With its axes in the order of `labels`.
    fn arranged(&self, labels: &[Label]) -> Term<'c> {
        let position = |label| self.labels.iter().position(|own| own == label);
        self.term.transpose(&labels.iter().filter_map(position).collect::<Shape>())
    }

    /// Broadcasts each axis to the size of its label, and takes the diagonal where a label repeats.
    fn without_repeats(self, node: Composer<'c>, sizes: &Sizes) -> Self {
        let Self { term, mut labels } = self;
        let mut term = term.expand(&labels.iter().map(|label| sizes[label]).collect::<Shape>());
        while let Some((first, second)) = (0..labels.len()).find_map(|second| {
            Some((labels[..second].iter().position(|&it| it == labels[second])?, second))
        }) {
            let size = sizes[&labels.remove(second)];
            let mut shape: Shape = labels.iter().map(|label| sizes[label]).collect();
            shape[first] = size.saturating_mul(size);
            let diagonal = node.iota(size) * (size + 1) as f64;
            term = term.move_axis(second, first).reshape(&shape).gather(first, diagonal);
        }
        Self { term, labels }
    }

    /// Sums over the axes whose labels fail a test.
    fn summed(mut self, is_needed: impl Fn(&Label) -> bool) -> Self {
        let axes: Shape =
            (0..self.labels.len()).filter(|&at| !is_needed(&self.labels[at])).collect();
        self.labels.retain(is_needed);
        Self { term: self.term.reduce(OpKind::ReduceSum, &axes, false), ..self }
    }

    fn times(self, other: Self, is_needed: impl Fn(&Label) -> bool, sizes: &Sizes) -> Self {
        let other = other.summed(|label| is_needed(label) || self.labels.contains(label));
        let (shared, rows): (Vec<_>, Vec<_>) =
            self.labels.iter().partition(|label| other.labels.contains(label));
        let (batch, depth): (Vec<_>, Vec<_>) = shared.iter().partition(|label| is_needed(label));
        let columns: Vec<_> =
            other.labels.iter().copied().filter(|it| !shared.contains(it)).collect();
        let matrices = |factor: &Self, groups: [&[Label]; 3]| {
            let size =
                |group: &[Label]| group.iter().map(|it| sizes[it]).fold(1, usize::saturating_mul);
            factor.arranged(&groups.concat()).reshape(&groups.map(size))
        };
        let left = matrices(&self, [&batch, &rows, &depth]);
        let right = matrices(&other, [&batch, &depth, &columns]);
        let product = if depth.is_empty() { left * right } else { left.matmul(right) };
        let labels = [batch, rows, columns].concat();
        Self {
            term: product.reshape(&labels.iter().map(|it| sizes[it]).collect::<Shape>()),
            labels,
        }
    }
}

/// Multiplies by the weights of every group and then chooses, which a runtime can do with less.
pub(super) fn grouped_matmul(node: Composer<'_>) -> Outcome<Term<'_>> {
    node.keep();
    let [x, weights, groups] = node.operands();
    let weights = if node.flag("transB")? { weights.move_axis(2, 1) } else { weights };
    let products = x.widened().matmul(weights.widened()).move_axis(0, 1);
    let bias = node.optional_operand(3).map(Term::widened);
    Ok(products.plus(bias).gather_rows(groups).cast(x.elem()))
}
