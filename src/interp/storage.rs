//! Buffers, and values that are whole buffers or views of some.
//!
//! A view holds the address of each of its elements. It is made by running the op's own kernel on
//! its operands' addresses.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::ir::{ElemType, Tensor, Type};

/// Counts the bytes that are alive.
pub(super) struct Memory {
    limit: usize,
    alive: Cell<usize>,
    total: Cell<usize>,
}

/// Bytes that count against the limit until this is dropped.
pub(super) struct Charge(Rc<Memory>, usize);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.alive.set(self.0.alive.get() - self.1);
    }
}

impl Memory {
    pub fn new(limit: usize) -> Rc<Self> {
        // An index within a buffer must fit its part of an address.
        Rc::new(Self {
            limit: limit.min(1 << INDEX_BITS),
            alive: Cell::new(0),
            total: Cell::new(0),
        })
    }

    pub fn total(&self) -> usize {
        self.total.get()
    }

    /// Call this before making a tensor that will be charged for only once it is stored.
    pub fn check_room(self: &Rc<Self>, ty: &Type) -> Result<(), String> {
        self.charge(ty).map(drop)
    }

    /// Call this before making a tensor.
    pub fn charge(self: &Rc<Self>, ty: &Type) -> Result<Charge, String> {
        const WORTH_PROBING: usize = 1 << 24;
        let bytes = ty.byte_count();
        let alive = self.alive.get().saturating_add(bytes);
        if alive > self.limit {
            return Err(format!(
                "out of memory: {ty} would make {alive} bytes, and `--max-memory` allows {}",
                self.limit
            ));
        }
        if bytes >= WORTH_PROBING && Vec::<u8>::new().try_reserve_exact(2 * bytes).is_err() {
            return Err(format!("out of memory: the system has no room for {ty}"));
        }
        self.alive.set(alive);
        self.total.set(self.total.get().saturating_add(bytes));
        Ok(Charge(self.clone(), bytes))
    }
}

pub(super) struct Buffer {
    /// Copies share this until one of them is written.
    contents: RefCell<Rc<Tensor>>,
    /// What it is, if it may not be written.
    read_only: Option<&'static str>,
    was_written: Cell<bool>,
    addresses: OnceCell<(Rc<Tensor>, Charge)>,
    _charge: Charge,
}

/// An address is the buffer's position in its view's list, and then this many bits of index.
const INDEX_BITS: u32 = 38;

pub(super) struct View {
    ty: Type,
    buffers: Rc<[Rc<Buffer>]>,
    addresses: Rc<Tensor>,
    _charge: Charge,
}

#[derive(Clone)]
pub(super) enum Value {
    Whole(Rc<Buffer>),
    View(Rc<View>),
}

fn address_type(ty: &Type) -> Result<Type, String> {
    Type::new(ElemType::U64, ty.shape())
}

fn split_address(address: u64) -> (usize, usize) {
    ((address >> INDEX_BITS) as usize, (address & ((1 << INDEX_BITS) - 1)) as usize)
}

impl Value {
    pub fn fresh(contents: Rc<Tensor>, charge: Charge, read_only: Option<&'static str>) -> Self {
        let (contents, was_written, addresses) =
            (RefCell::new(contents), Cell::new(false), OnceCell::new());
        Self::Whole(Rc::new(Buffer {
            contents,
            read_only,
            was_written,
            addresses,
            _charge: charge,
        }))
    }

    /// Fresh storage for a tensor that exists already.
    pub fn holding(contents: Rc<Tensor>, memory: &Rc<Memory>) -> Result<Self, String> {
        let charge = memory.charge(contents.ty())?;
        Ok(Self::fresh(contents, charge, None))
    }

    /// A view of type `ty`, whose addresses `rearrange` makes from those of the operands.
    pub fn view(
        operands: &[Self],
        ty: &Type,
        memory: &Rc<Memory>,
        rearrange: impl FnOnce(&[&Tensor], &Type) -> Result<Tensor, String>,
    ) -> Result<Self, String> {
        let (buffers, addresses) = match operands {
            [only] => {
                only.addresses(memory).map(|(buffers, addresses)| (buffers, vec![addresses]))?
            }
            _ => Self::joint_addresses(operands, memory)?,
        };
        let address_type = address_type(ty)?;
        let charge = memory.charge(&address_type)?;
        let addresses =
            rearrange(&addresses.iter().map(Rc::as_ref).collect::<Vec<_>>(), &address_type)?.into();
        Ok(Self::View(Rc::new(View { ty: ty.clone(), buffers, addresses, _charge: charge })))
    }

    fn addresses(&self, memory: &Rc<Memory>) -> Result<(Buffers, Rc<Tensor>), String> {
        let buffer = match self {
            Self::View(view) => return Ok((view.buffers.clone(), view.addresses.clone())),
            Self::Whole(buffer) => buffer,
        };
        let (addresses, _) = match buffer.addresses.get() {
            Some(known) => known,
            None => {
                let ty = address_type(buffer.contents.borrow().ty())?;
                let charge = memory.charge(&ty)?;
                buffer.addresses.get_or_init(|| (Tensor::from_bits(ty, 0..).into(), charge))
            }
        };
        Ok(([buffer.clone()].into(), addresses.clone()))
    }

    /// The operands' addresses, renumbered against one list of buffers.
    fn joint_addresses(
        operands: &[Self],
        memory: &Rc<Memory>,
    ) -> Result<(Buffers, Vec<Rc<Tensor>>), String> {
        let (mut all, mut positions, mut renumbered) =
            (Vec::new(), FxHashMap::default(), Vec::new());
        let mut charges = Vec::new();
        for operand in operands {
            let (buffers, addresses) = operand.addresses(memory)?;
            charges.push(memory.charge(addresses.ty())?);
            let renumber = |&address: &u64| {
                let (buffer, index) = split_address(address);
                let position =
                    *positions.entry(Rc::as_ptr(&buffers[buffer])).or_insert_with(|| {
                        all.push(buffers[buffer].clone());
                        all.len() as u64 - 1
                    });
                position << INDEX_BITS | index as u64
            };
            renumbered.push(
                Tensor::from_bits(
                    addresses.ty().clone(),
                    addresses.as_slice().iter().map(renumber),
                )
                .into(),
            );
        }
        Ok((all.into(), renumbered))
    }

    /// Its contents now. Later writes do not change what this gives.
    pub fn read(&self) -> Rc<Tensor> {
        match self {
            Self::Whole(buffer) => buffer.contents.borrow().clone(),
            Self::View(view) => {
                let places = view.addresses.as_slice().iter().copied().map(split_address);
                let bits = places
                    .map(|(buffer, index)| view.buffers[buffer].contents.borrow().bits(index));
                Tensor::from_bits(view.ty.clone(), bits).into()
            }
        }
    }

    pub fn write(&self, contents: Rc<Tensor>) -> Result<(), String> {
        match self {
            _ if contents.len() == 0 => {}
            Self::Whole(buffer) => *buffer.for_writing()? = contents,
            Self::View(view) => {
                let mut sorted = view.addresses.as_slice::<u64>().to_vec();
                sorted.sort_unstable();
                if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
                    return Err("this overwrites a view that repeats an element".to_owned());
                }
                for (position, &address) in view.addresses.as_slice().iter().enumerate() {
                    let (buffer, index) = split_address(address);
                    Rc::make_mut(&mut *view.buffers[buffer].for_writing()?)
                        .set_bits(index, contents.bits(position));
                }
            }
        }
        Ok(())
    }

    pub fn was_written(&self) -> bool {
        matches!(self, Self::Whole(buffer) if buffer.was_written.get())
    }
}

type Buffers = Rc<[Rc<Buffer>]>;

impl Buffer {
    fn for_writing(&self) -> Result<std::cell::RefMut<'_, Rc<Tensor>>, String> {
        if let Some(what) = self.read_only {
            return Err(format!("this overwrites {what}, which is read-only"));
        }
        self.was_written.set(true);
        Ok(self.contents.borrow_mut())
    }
}
