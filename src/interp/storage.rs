//! Buffers, and values that are whole buffers or views of some.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;

use super::addresses::{
    AddressCache, Addresses, Operand, address_type, runs_by_buffer, split_address,
};
use super::memory::{Charge, Memory};
use crate::ir::{AttrsId, OpKind, Tensor, Type, ValueId};
use crate::tensor::allocation;

/// The live values. With no recursion, each has one instance at most.
pub(super) type Values = FxHashMap<ValueId, Value>;

pub(super) struct Buffer {
    /// Copies share this until one of them is written.
    contents: RefCell<Rc<Tensor>>,
    /// What it is, if it may not be written.
    read_only: Option<&'static str>,
    was_written: Cell<bool>,
    _charge: Charge,
}

/// Tells buffers apart, for as long as a [`Value`] or a [`WeakValue`] refers to them.
pub(super) type BufferId = *const Buffer;

type Buffers = Rc<[Rc<Buffer>]>;

pub(super) struct View {
    ty: Type,
    buffers: Buffers,
    addresses: Rc<Addresses>,
    _charge: Charge,
}

#[derive(Clone)]
pub(super) enum Value {
    Whole(Rc<Buffer>),
    View(Rc<View>),
}

/// A value that does not keep a whole buffer alive.
pub(super) enum WeakValue {
    Whole(Weak<Buffer>),
    View(Rc<View>),
}

/// Elements in runs of one length, as a range of entries along an axis gives.
pub(super) struct Runs {
    pub length: usize,
    pub starts: Vec<usize>,
}

impl Value {
    pub fn fresh(contents: Rc<Tensor>, charge: Charge, read_only: Option<&'static str>) -> Self {
        let (contents, was_written) = (RefCell::new(contents), Cell::new(false));
        Self::Whole(Rc::new(Buffer { contents, read_only, was_written, _charge: charge }))
    }

    /// Fresh storage for a tensor that exists already.
    pub fn holding(contents: Rc<Tensor>, memory: &Rc<Memory>) -> Result<Self, String> {
        let charge = memory.charge(contents.ty())?;
        Ok(Self::fresh(contents, charge, None))
    }

    /// A view of type `ty`, whose addresses `rearrange`, the kernel of `op`, makes from those of
    /// the operands.
    pub fn view(
        (op, cache): ((OpKind, AttrsId), &mut AddressCache),
        operands: &[Self],
        ty: &Type,
        memory: &Rc<Memory>,
        rearrange: impl FnOnce(&[&Tensor], &Type) -> Result<Tensor, String>,
    ) -> Result<Self, String> {
        let parts = operands.iter().map(|operand| operand.addresses(memory, cache));
        let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
        let (buffers, operands) = if parts.len() == 1 {
            let (buffers, addresses) = parts.remove(0);
            (buffers, vec![Operand { addresses, positions: None }])
        } else {
            join_buffer_lists(parts)
        };
        let address_type = address_type(ty)?;
        let charge = memory.charge(&address_type)?;
        let addresses = cache.view(op, operands, |tensors| rearrange(tensors, &address_type))?;
        Ok(Self::View(Rc::new(View { ty: ty.clone(), buffers, addresses, _charge: charge })))
    }

    fn addresses(
        &self,
        memory: &Rc<Memory>,
        cache: &mut AddressCache,
    ) -> Result<(Buffers, Rc<Addresses>), String> {
        match self {
            Self::View(view) => Ok((view.buffers.clone(), view.addresses.clone())),
            Self::Whole(buffer) => {
                let ty = address_type(buffer.contents.borrow().ty())?;
                memory.check_room(&ty)?;
                Ok(([buffer.clone()].into(), cache.whole(ty)))
            }
        }
    }

    /// Its contents now. Later writes do not change what this gives.
    pub fn read(&self) -> Rc<Tensor> {
        match self {
            Self::Whole(buffer) => buffer.contents.borrow().clone(),
            Self::View(view) => view.read_at(view.addresses.all(), &view.ty).into(),
        }
    }

    /// The elements that `select` picks, which must be a kernel that only moves elements. Of a
    /// view, no others are read.
    pub fn read_part(
        &self,
        ty: &Type,
        select: impl FnOnce(&Tensor, &Type) -> Result<Tensor, String>,
    ) -> Result<Tensor, String> {
        match self {
            Self::Whole(buffer) => select(&buffer.contents.borrow(), ty),
            Self::View(view) => {
                let picked = select(&view.addresses.tensor, &address_type(ty)?)?;
                Ok(view.read_at(picked.as_slice(), ty))
            }
        }
    }

    pub fn write(&self, contents: Rc<Tensor>) -> Result<(), String> {
        match self {
            _ if contents.len() == 0 => Ok(()),
            Self::Whole(buffer) => buffer.for_writing().map(|mut old| *old = contents),
            Self::View(_) => {
                self.write_part(&Runs { length: contents.len(), starts: vec![0] }, &contents)
            }
        }
    }

    /// Overwrites some elements with those of `part`. It fails wherever a write of all would.
    pub fn write_part(&self, runs: &Runs, part: &Tensor) -> Result<(), String> {
        match self {
            Self::Whole(buffer) => runs.fill(Rc::make_mut(&mut *buffer.for_writing()?), part),
            Self::View(view) => {
                if view.addresses.repeats_an_element() {
                    return Err("this overwrites a view that repeats an element".to_owned());
                }
                for &buffer in view.addresses.buffers() {
                    view.buffers[buffer].for_writing()?;
                }
                let run = |&start: &usize| &view.addresses.all()[start..][..runs.length];
                let mut done = 0;
                for (buffer, addresses) in runs.starts.iter().map(run).flat_map(runs_by_buffer) {
                    let indices = addresses.iter().map(|&address| split_address(address).1);
                    Rc::make_mut(&mut *view.buffers[buffer].contents.borrow_mut())
                        .copy_elements(part, indices.zip(done..));
                    done += addresses.len();
                }
            }
        }
        Ok(())
    }

    pub fn was_written(&self) -> bool {
        matches!(self, Self::Whole(buffer) if buffer.was_written.get())
    }

    /// The buffers that hold any of its elements.
    pub fn buffers(&self) -> Vec<BufferId> {
        match self {
            Self::Whole(buffer) => vec![Rc::as_ptr(buffer)],
            Self::View(view) => {
                view.addresses.buffers().iter().map(|&at| Rc::as_ptr(&view.buffers[at])).collect()
            }
        }
    }

    /// Whether two values that share one of their [`Self::buffers`] also share an element.
    pub fn shares_an_element(&self, other: &Self) -> bool {
        let (Self::View(ours), Self::View(theirs)) = (self, other) else { return true };
        let mut elements = allocation::collect(ours.elements());
        elements.sort_unstable();
        theirs.elements().any(|element| elements.binary_search(&element).is_ok())
    }

    pub fn downgrade(&self) -> WeakValue {
        match self {
            Self::Whole(buffer) => WeakValue::Whole(Rc::downgrade(buffer)),
            Self::View(view) => WeakValue::View(view.clone()),
        }
    }
}

impl WeakValue {
    pub fn upgrade(&self) -> Option<Value> {
        match self {
            Self::Whole(buffer) => buffer.upgrade().map(Value::Whole),
            Self::View(view) => Some(Value::View(view.clone())),
        }
    }
}

/// One list of the buffers that several operands use, and where those of each are in it.
fn join_buffer_lists(parts: Vec<(Buffers, Rc<Addresses>)>) -> (Buffers, Vec<Operand>) {
    let (mut all, mut known) = (Vec::new(), FxHashMap::default());
    let mut position_of = |buffer: &Rc<Buffer>| {
        *known.entry(Rc::as_ptr(buffer)).or_insert_with(|| {
            all.push(buffer.clone());
            all.len() - 1
        })
    };
    let place = |(buffers, addresses): (Buffers, Rc<Addresses>)| {
        let positions = addresses.buffers().iter().map(|&at| position_of(&buffers[at])).collect();
        Operand { addresses, positions: Some(positions) }
    };
    let operands = parts.into_iter().map(place).collect();
    (all.into(), operands)
}

impl View {
    fn read_at(&self, addresses: &[u64], ty: &Type) -> Tensor {
        let (mut tensor, mut done) = (Tensor::zeros(ty.clone()), 0);
        for (buffer, addresses) in runs_by_buffer(addresses) {
            let contents = self.buffers[buffer].contents.borrow();
            let indices = addresses.iter().map(|&address| split_address(address).1);
            tensor.copy_elements(&contents, (done..).zip(indices));
            done += addresses.len();
        }
        tensor
    }

    fn elements(&self) -> impl ExactSizeIterator<Item = (BufferId, usize)> {
        let places = self.addresses.all().iter().copied().map(split_address);
        places.map(|(buffer, index)| (Rc::as_ptr(&self.buffers[buffer]), index))
    }
}

impl Buffer {
    fn for_writing(&self) -> Result<RefMut<'_, Rc<Tensor>>, String> {
        if let Some(what) = self.read_only {
            return Err(format!("this overwrites {what}, which is read-only"));
        }
        self.was_written.set(true);
        Ok(self.contents.borrow_mut())
    }
}

impl Runs {
    /// Overwrites these elements of `whole` with those of `part`.
    pub fn fill(&self, whole: &mut Tensor, part: &Tensor) {
        for (run, &start) in self.starts.iter().enumerate() {
            whole.copy_run(start, part, run * self.length, self.length);
        }
    }
}
