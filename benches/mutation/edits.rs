//! Small edits of the kinds that faulty passes make.

use graph_opt::ir::{Attr, Dense, OpId, OpKind, Point, Storage, Tensor, Trips, ValueId};
use graph_opt::{Module, NewOp, Rewriter};

/// Ops that are easily taken for each other.
const LOOKALIKES: [(OpKind, OpKind); 11] = [
    (OpKind::Add, OpKind::Sub),
    (OpKind::Mul, OpKind::Div),
    (OpKind::Max, OpKind::Min),
    (OpKind::Less, OpKind::Greater),
    (OpKind::Equal, OpKind::Less),
    (OpKind::And, OpKind::Or),
    (OpKind::Relu, OpKind::Abs),
    (OpKind::Tanh, OpKind::Erf),
    (OpKind::Sin, OpKind::Cos),
    (OpKind::ReduceSum, OpKind::ReduceMean),
    (OpKind::MaxPool, OpKind::AveragePool),
];

#[derive(Clone, Debug)]
pub enum Edit {
    SwapOperands(usize, usize),
    WrongOperand(usize, ValueId),
    /// Uses an operand in place of the result, as when a copy is dropped.
    Bypass(usize),
    Storage(Storage),
    Kind(OpKind),
    Attribute(String, Attr),
    Trips(u64),
    MoveUp,
    Erase,
}

impl Edit {
    pub fn apply(&self, ir: &mut Rewriter<'_>, op: OpId) {
        let mut operands = ir.operands(op).to_vec();
        match *self {
            Self::SwapOperands(a, b) => {
                operands.swap(a, b);
                ir.set_operands(op, &operands);
            }
            Self::WrongOperand(index, value) => ir.set_operand(op, index, value),
            Self::Bypass(index) => ir.replace_uses(ir.result(op), operands[index]),
            Self::Storage(storage) => ir.set_storage(op, storage),
            Self::Kind(kind) => {
                let new = NewOp::new(kind, &operands).like(op).attrs(ir.attrs(op).clone());
                let new = ir.insert(Point::Before(op), new.storage(ir.storage(op)));
                ir.replace_with_op(op, new);
            }
            Self::Attribute(ref name, ref value) => {
                ir.set_attrs(op, ir.attrs(op).clone().with(name.clone(), value.clone()));
            }
            Self::Trips(trips) => ir.edit_loop(op, |edit| edit.set_trips(Trips::Literal(trips))),
            Self::MoveUp => ir.move_op(op, Point::Before(ir.previous_op(op).unwrap_or(op))),
            Self::Erase => ir.erase(op),
        }
    }
}

/// Every edit of a module, in a fixed random order. Many leave it invalid.
pub fn all(module: &Module) -> Vec<(OpId, Edit)> {
    let of_op = |op| edits_of(module, op).into_iter().map(move |edit| (op, edit));
    let mut edits: Vec<_> = module.walk_all().flat_map(of_op).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut edits);
    edits
}

fn edits_of(module: &Module, op: OpId) -> Vec<Edit> {
    let (kind, operands, results) = (module.kind(op), module.operands(op), module.results(op));
    let mut edits = Vec::new();
    for (index, &operand) in operands.iter().enumerate() {
        let is_alike =
            |&other: &ValueId| other != operand && module.ty(other) == module.ty(operand);
        let partners = (0..index).filter(|&other| operands[other] != operand);
        edits.extend(partners.map(|other| Edit::SwapOperands(other, index)));
        edits.extend(
            earlier_values(module, op).find(is_alike).map(|other| Edit::WrongOperand(index, other)),
        );
        if results.first().is_some_and(is_alike) {
            edits.extend([Edit::Bypass(index), Edit::Storage(Storage::InPlace(index as u8))]);
        }
    }
    edits.extend([Storage::Fresh, Storage::View].map(Edit::Storage));
    edits.retain(|edit| !matches!(edit, Edit::Storage(storage) if *storage == module.storage(op)));
    let both_ways = LOOKALIKES.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
    let mistaken = both_ways.filter(|&(from, to)| from == kind && fits(module, op, to));
    edits.extend(mistaken.map(|(_, to)| Edit::Kind(to)));
    let meaningful =
        |&(name, _): &(&str, _)| !name.contains('.') && !["src", "dst", "offset"].contains(&name);
    for (name, value) in module.attrs(op).iter().filter(meaningful) {
        edits
            .extend(nearby(value).into_iter().map(|value| Edit::Attribute(name.to_owned(), value)));
    }
    if let Some(Trips::Literal(trips @ 1..)) = module.as_loop(op).map(|parts| parts.trips) {
        edits.extend([Edit::Trips(trips - 1), Edit::Trips(trips + 1)]);
    }
    let has_effect = kind == OpKind::HostStore || matches!(module.storage(op), Storage::InPlace(_));
    edits.extend((has_effect && module.previous_op(op).is_some()).then_some(Edit::MoveUp));
    edits.extend((kind == OpKind::HostStore).then_some(Edit::Erase));
    edits
}

/// Whether another kind of op takes the same operands and attributes.
fn fits(module: &Module, op: OpId, kind: OpKind) -> bool {
    let new = NewOp::new(kind, module.operands(op)).attrs(module.attrs(op).clone());
    module.clone().rewrite(|ir| ir.try_insert(Point::Before(op), new).is_ok())
}

/// The values before an op in its region, nearest first.
fn earlier_values(module: &Module, op: OpId) -> impl Iterator<Item = ValueId> {
    let ops = std::iter::successors(module.previous_op(op), |&op| module.previous_op(op));
    let arguments = module.arguments(module.region_of(op));
    ops.flat_map(|op| module.results(op)).chain(arguments.iter().rev()).copied()
}

/// Values that are a little off.
fn nearby(value: &Attr) -> Vec<Attr> {
    match value {
        Attr::Int(value) => [-1, 1].map(|step| Attr::Int(value.wrapping_add(step))).into(),
        Attr::Float(value) => vec![Attr::Float(value * 1.01 + 1e-6), Attr::Float(-value)],
        Attr::List(entries) => {
            let edited = |edit: &dyn Fn(&mut [Attr])| {
                let mut entries = entries.to_vec();
                edit(&mut entries);
                Attr::List(entries.into())
            };
            let swaps = (1..entries.len()).map(|at| edited(&|entries| entries.swap(at - 1, at)));
            let changes = entries.iter().enumerate().flat_map(|(at, entry)| {
                nearby(entry)
                    .into_iter()
                    .map(move |new| edited(&|entries| entries[at] = new.clone()))
            });
            swaps.chain(changes).filter(|new| new != value).collect()
        }
        Attr::Dense(dense) if dense.ty().element_count() > 0 => {
            vec![Attr::Dense(with_last_changed(dense))]
        }
        _ => Vec::new(),
    }
}

/// Changes the last element: a float by a few percent, and an integer by 1.
fn with_last_changed(dense: &Dense) -> Dense {
    let (ty, stored) = (dense.ty(), dense.stored().bytes());
    let mut bytes: Vec<u8> = stored.iter().copied().cycle().take(ty.byte_count()).collect();
    let last = bytes.len() - ty.elem().size();
    match ty.elem().size() {
        size @ (4 | 8) if ty.elem().is_float() => bytes[last + size - 2] ^= 4,
        2 if ty.elem().is_float() => bytes[last] ^= 16,
        _ => bytes[last] ^= 1,
    }
    Dense::new(Tensor::from_bytes(ty.clone(), &bytes).expect("the size is the type's"))
}
