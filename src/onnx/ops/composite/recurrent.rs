//! `RNN`, `GRU` and `LSTM`. Each direction becomes one `loop`, and the products of the inputs with
//! their weights are taken ahead of it, for all steps at once.

use super::activations::Activation;
use super::{Composer, Outcome, Scanned, Term, invalid};
use crate::ir::ElemType;
use crate::onnx::proto::Attribute;

/// The positions of the inputs that all three have. The initial states start at `STATES`.
const BIAS: usize = 3;
const LENGTHS: usize = 4;
const STATES: usize = 5;
const PEEPHOLES: usize = 7;

/// What tells the three apart.
struct Kind {
    gates: usize,
    /// The number of states, of which the first is the output.
    states: usize,
    activations: &'static [&'static str],
}

/// One direction of a layer, with its weights as factors on the right.
struct Cell<'c> {
    node: Composer<'c>,
    direction: usize,
    hidden: usize,
    recurrence: Term<'c>,
    /// For the input, and for the state.
    biases: Option<[Term<'c>; 2]>,
    activations: Vec<Activation>,
    clip: Option<f64>,
}

/// One direction's part of an input whose first axis is for the directions.
fn part_of<'c>(all: Term<'c>, direction: usize, shape: &[usize]) -> Term<'c> {
    all.slice(0, direction..direction + 1).reshape(shape).widened()
}

impl<'c> Cell<'c> {
    /// Some gates, out of all that lie along the second axis.
    fn gates(&self, all: Term<'c>, first: usize, count: usize) -> Term<'c> {
        all.slice(1, first * self.hidden..(first + count) * self.hidden)
    }

    fn activate(&self, index: usize, x: Term<'c>) -> Term<'c> {
        self.activations[index].apply(self.clip.map_or(x, |limit| x.max(-limit).min(limit)))
    }

    fn both_biases(&self) -> Option<Term<'c>> {
        self.biases.map(|[input, state]| input + state)
    }

    /// The loop over `inputs`. Gives the final states, and the outputs if the node wants them.
    fn run(
        &self,
        step: &Step<'c>,
        inputs: Term<'c>,
        initial: &[Term<'c>],
        is_backward: bool,
    ) -> Outcome<Scanned<'c>> {
        let (node, [length, batch, _]) = (self.node, inputs.dims()?);
        let lengths = node.optional_operand(LENGTHS);
        let lengths = lengths.map(|lengths| lengths.cast(ElemType::I64).reshape(&[batch, 1]));
        let Scanned { carried, rows } = node.scan(length, initial, |index, states| {
            let time = if is_backward { index.like(length as f64 - 1.0) - index } else { index };
            let next = step(self, inputs.gather(0, time), states);
            // Past the end of its sequence, a state stays and the output is zero.
            let is_live = lengths.map(|lengths| time.less(lengths));
            let keep = |(&new, &old)| is_live.map_or(new, |is_live| is_live.select(new, old));
            let output = || is_live.map_or(next[0], |is_live| is_live.select(next[0], 0.0));
            let rows = Vec::from_iter(node.has_output(0).then(output));
            Scanned { carried: next.iter().zip(states).map(keep).collect(), rows }
        })?;
        // ONNX Runtime gives zeros for an empty sequence, and not the initial state.
        let last = |state| lengths.map_or(state, |it| it.greater(0.0).select(state, 0.0));
        let in_order = |rows: Term<'c>| if is_backward { rows.reverse(0) } else { rows };
        Ok(Scanned {
            carried: carried.into_iter().map(last).collect(),
            rows: rows.into_iter().map(in_order).collect(),
        })
    }
}

/// Gives the next states, from a step's weighted and biased input and the last ones.
type Step<'c> = Box<dyn Fn(&Cell<'c>, Term<'c>, &[Term<'c>]) -> Vec<Term<'c>> + 'c>;

/// Gives the bias to add to the inputs, and the step.
type Recurrence<'c> = fn(&Cell<'c>) -> Outcome<(Option<Term<'c>>, Step<'c>)>;

pub(super) fn rnn(node: Composer<'_>) -> Outcome<Vec<Term<'_>>> {
    layer(node, &Kind { gates: 1, states: 1, activations: &["Tanh"] }, |cell| {
        let step: Step<'_> = Box::new(|cell, input, states| {
            vec![cell.activate(0, input + states[0].matmul(cell.recurrence))]
        });
        Ok((cell.both_biases(), step))
    })
}

/// The gates are those of the update, the reset and the candidate.
pub(super) fn gru(node: Composer<'_>) -> Outcome<Vec<Term<'_>>> {
    layer(node, &Kind { gates: 3, states: 1, activations: &["Sigmoid", "Tanh"] }, |cell| {
        let resets_last = cell.node.flag("linear_before_reset")?;
        let split = |all| [cell.gates(all, 0, 2), cell.gates(all, 2, 1)];
        let (weights, biases) =
            (split(cell.recurrence), cell.biases.map(|[_, state]| split(state)));
        let step: Step<'_> = Box::new(move |cell, input, states| {
            let weighted =
                |x, part: usize| Term::matmul(x, weights[part]).plus(biases.map(|it| it[part]));
            let (state, part) = (states[0], |first, count| cell.gates(input, first, count));
            let both = cell.activate(0, part(0, 2) + weighted(state, 0));
            let [update, reset] = [0, 1].map(|gate| cell.gates(both, gate, 1));
            let memory =
                if resets_last { reset * weighted(state, 1) } else { weighted(reset * state, 1) };
            let candidate = cell.activate(1, part(2, 1) + memory);
            vec![(update.like(1.0) - update) * candidate + update * state]
        });
        Ok((cell.biases.map(|[input, _]| input), step))
    })
}

/// The gates are those of the input, the output, forgetting and the candidate.
pub(super) fn lstm(node: Composer<'_>) -> Outcome<Vec<Term<'_>>> {
    layer(node, &Kind { gates: 4, states: 2, activations: &["Sigmoid", "Tanh", "Tanh"] }, |cell| {
        let is_coupled = cell.node.flag("input_forget")?;
        let peepholes = cell.node.optional_operand(PEEPHOLES).map(|all| {
            let all = part_of(all, cell.direction, &[1, 3 * cell.hidden]);
            [0, 1, 2].map(|gate| cell.gates(all, gate, 1))
        });
        let step: Step<'_> = Box::new(move |cell, input, states| {
            let (sums, memory) = (input + states[0].matmul(cell.recurrence), states[1]);
            let gate = |index: usize, memory| {
                let peek = peepholes.map(|peepholes| peepholes[index] * memory);
                cell.activate(0, cell.gates(sums, index, 1).plus(peek))
            };
            let admitted = gate(0, memory);
            let kept = if is_coupled { admitted.like(1.0) - admitted } else { gate(2, memory) };
            let memory = kept * memory + admitted * cell.activate(1, cell.gates(sums, 3, 1));
            vec![gate(1, memory) * cell.activations[2].apply(memory), memory]
        });
        Ok((cell.both_biases(), step))
    })
}

/// Those of all directions. Each takes the next of the listed parameters, if it has any.
fn activations(node: Composer<'_>, kind: &Kind, directions: usize) -> Outcome<Vec<Activation>> {
    let wanted = kind.activations.len() * directions;
    let names: Vec<&[u8]> = match node.attribute("activations", Attribute::STRINGS)? {
        Some(listed) if listed.strings.len() < wanted => {
            return invalid(format!("`activations` needs {wanted} entries"));
        }
        Some(listed) => listed.strings.iter().map(Vec::as_slice).collect(),
        None => kind.activations.iter().cycle().take(wanted).map(|name| name.as_bytes()).collect(),
    };
    let mut alphas = node.floats("activation_alpha")?.into_iter().flatten();
    let mut betas = node.floats("activation_beta")?.into_iter().flatten();
    let mut parameter = |name: &str| Ok(if name == "alpha" { alphas.next() } else { betas.next() });
    names.into_iter().map(|name| Activation::named(name, &mut parameter)).collect()
}

/// Gives the output of every step, and then each final state.
fn layer<'c>(
    node: Composer<'c>,
    kind: &Kind,
    recurrence: Recurrence<'c>,
) -> Outcome<Vec<Term<'c>>> {
    let ways: &[bool] = match node.word("direction", &["forward", "reverse", "bidirectional"])? {
        "forward" => &[false],
        "reverse" => &[true],
        _ => &[false, true],
    };
    let [directions, width, hidden] = node.operand(2).dims()?;
    if directions != ways.len()
        || Some(width) != hidden.checked_mul(kind.gates)
        || node.int("hidden_size")?.is_some_and(|size| size != hidden as i64)
    {
        let weights = node.operand(2).ty();
        return invalid(format!("{weights} does not fit its `direction` and its `hidden_size`"));
    }
    let is_batch_first = node.flag("layout")?;
    let batch_second = |x: Term<'c>| if is_batch_first { x.move_axis(0, 1) } else { x };
    let (x, activations) =
        (batch_second(node.operand(0)).widened(), activations(node, kind, directions)?);
    let [length, batch, features] = x.dims()?;
    // For each output of the node, the part of each direction.
    let mut parts = vec![Vec::new(); 1 + kind.states];
    for (direction, &is_backward) in ways.iter().enumerate() {
        let own = |all, shape: &[usize]| part_of(all, direction, shape);
        let biases = node.optional_operand(BIAS).map(|all| own(all, &[2, width]));
        let cell = Cell {
            node,
            direction,
            hidden,
            recurrence: own(node.operand(2), &[width, hidden]).move_axis(1, 0),
            biases: biases.map(|both| [both.slice(0, 0..1), both.slice(0, 1..2)]),
            activations: activations[direction * kind.activations.len()..].to_vec(),
            clip: node.float("clip")?.map(f64::from),
        };
        let (bias, step) = recurrence(&cell)?;
        let weights = own(node.operand(1), &[width, features]).move_axis(1, 0);
        let inputs = x.reshape(&[length * batch, features]).matmul(weights).plus(bias);
        let initial = (0..kind.states).map(|state| match node.optional_operand(STATES + state) {
            Some(all) => own(batch_second(all), &[batch, hidden]),
            None => node.filled(x.elem(), &[batch, hidden], 0.0),
        });
        let (inputs, initial) = (inputs.reshape(&[length, batch, width]), Vec::from_iter(initial));
        let Scanned { carried, rows } = cell.run(&step, inputs, &initial, is_backward)?;
        parts[0].extend(rows);
        parts[1..].iter_mut().zip(carried).for_each(|(part, state)| part.push(state));
    }
    let joined = |(output, part): (usize, Vec<Term<'c>>)| {
        if !node.has_output(output) {
            // Nothing will read it.
            return x;
        }
        // The axis of the directions comes just before that of the batch.
        let axis = usize::from(output == 0);
        let all = node.concat(&Vec::from_iter(part.iter().map(|it| it.unsqueeze(axis))), axis);
        let all = if is_batch_first { all.move_axis(axis + 1, 0) } else { all };
        all.cast(node.operand(0).elem())
    };
    Ok(parts.into_iter().enumerate().map(joined).collect())
}
