//! The losses of a classifier.

use super::{Composer, Outcome, Term};
use crate::ir::{Attr, ElemType, OpKind};

pub(super) fn negative_log_likelihood(node: Composer<'_>) -> Outcome<Term<'_>> {
    loss(node, node.operand(0).widened())
}

pub(super) fn softmax_cross_entropy(node: Composer<'_>) -> Outcome<Vec<Term<'_>>> {
    let scores = node.operand(0);
    let log_probabilities =
        node.op(OpKind::LogSoftmax, &[scores.widened()], [("axis", Attr::Int(1))]);
    Ok(vec![loss(node, log_probabilities)?, log_probabilities.cast(scores.elem())])
}

fn loss<'c>(node: Composer<'c>, log_probabilities: Term<'c>) -> Outcome<Term<'c>> {
    let labels = node.operand(1).cast(ElemType::I64);
    let ignored =
        node.int("ignore_index")?.map(|label| node.filled(ElemType::I64, &[], i128::from(label)));
    let counts = ignored.map(|ignored| !labels.equal(ignored));
    let where_counted = |x| counts.map_or(x, |counts| counts.select(x, 0.0));
    let labels = where_counted(labels);
    let picked = log_probabilities.gather_elements(1, labels.unsqueeze(1)).reshape(&labels.shape());
    let weights = node.optional_operand(2).map(|weights| weights.widened().gather(0, labels));
    let losses = where_counted(-weights.map_or(picked, |weights| picked * weights));
    let axes: Vec<usize> = (0..labels.rank()).collect();
    let sum = |terms: Term<'c>| terms.reduce(OpKind::ReduceSum, &axes, false);
    let loss = match node.word("reduction", &["mean", "sum", "none"])? {
        "none" => losses,
        "sum" => sum(losses),
        _ => match weights.map(where_counted).or_else(|| Some(counts?.cast(losses.elem()))) {
            Some(weights) => sum(losses) / sum(weights),
            None => losses.reduce(OpKind::ReduceMean, &axes, false),
        },
    };
    Ok(loss.cast(node.operand(0).elem()))
}
