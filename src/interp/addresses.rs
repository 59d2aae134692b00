//! The addresses of a view's elements.
//!
//! A view is made by running the op's own kernel on its operands' addresses. An address names its
//! buffer by position in a list, so the same addresses serve any buffers of the same types. They
//! are cached, and a loop that takes the same view of a large buffer pays for that once.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::memory::SIZE_BITS;
use crate::ir::{AttrsId, ElemType, OpKind, Tensor, Type};
use crate::tensor::allocation;

/// For each element, its buffer's position in a list, and then [`SIZE_BITS`] bits of index.
pub(super) struct Addresses {
    pub tensor: Tensor,
    buffers: OnceCell<Vec<usize>>,
    repeats: OnceCell<bool>,
}

/// The type of the addresses of a tensor's elements.
pub(super) fn address_type(ty: &Type) -> Result<Type, String> {
    Type::new(ElemType::U64, ty.shape())
}

/// The position of the buffer, and the index in it.
pub(super) fn split_address(address: u64) -> (usize, usize) {
    ((address >> SIZE_BITS) as usize, (address & ((1 << SIZE_BITS) - 1)) as usize)
}

/// Cuts addresses where their buffer changes, and gives its position with each part.
pub(super) fn runs_by_buffer(addresses: &[u64]) -> impl Iterator<Item = (usize, &[u64])> {
    let runs = addresses.chunk_by(|a, b| a >> SIZE_BITS == b >> SIZE_BITS);
    runs.map(|run| (split_address(run[0]).0, run))
}

impl Addresses {
    fn new(tensor: Tensor) -> Rc<Self> {
        Rc::new(Self { tensor, buffers: OnceCell::new(), repeats: OnceCell::new() })
    }

    pub fn all(&self) -> &[u64] {
        self.tensor.as_slice()
    }

    /// The positions of the buffers that hold any element, in increasing order.
    pub fn buffers(&self) -> &[usize] {
        self.buffers.get_or_init(|| {
            let distinct: FxHashSet<_> = runs_by_buffer(self.all()).map(|run| run.0).collect();
            let mut positions = Vec::from_iter(distinct);
            positions.sort_unstable();
            positions
        })
    }

    pub fn repeats_an_element(&self) -> bool {
        *self.repeats.get_or_init(|| {
            let mut sorted = allocation::collect(self.all().iter().copied());
            sorted.sort_unstable();
            sorted.windows(2).any(|pair| pair[0] == pair[1])
        })
    }

    /// The same elements, in a list where each of [`Self::buffers`] has a new position.
    fn renumbered(&self, positions: &[usize]) -> Tensor {
        let moved: FxHashMap<_, _> = self.buffers().iter().copied().zip(positions).collect();
        let renumber = |&address: &u64| {
            let (buffer, index) = split_address(address);
            (*moved[&buffer] as u64) << SIZE_BITS | index as u64
        };
        Tensor::from_bits(self.tensor.ty().clone(), self.all().iter().map(renumber))
    }
}

/// An operand of a view op.
pub(super) struct Operand {
    pub addresses: Rc<Addresses>,
    /// Where each of its buffers is in the result's list, unless the two have one list.
    pub positions: Option<Vec<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
struct ViewKey {
    op: (OpKind, AttrsId),
    operands: SmallVec<[OperandKey; 1]>,
}

type OperandKey = (*const Addresses, Option<Vec<usize>>);

#[derive(Default)]
pub(super) struct AddressCache {
    wholes: FxHashMap<Type, Rc<Addresses>>,
    /// Each holds on to its operands, so that the pointers in its key are not used again.
    views: FxHashMap<ViewKey, (Rc<Addresses>, Vec<Operand>)>,
    bytes: usize,
    largest: usize,
}

impl AddressCache {
    /// The addresses of a whole buffer. `ty` is their own type.
    pub fn whole(&mut self, ty: Type) -> Rc<Addresses> {
        if let Some(known) = self.wholes.get(&ty) {
            return known.clone();
        }
        let mut tensor = Tensor::zeros(ty.clone());
        tensor.as_slice_mut().iter_mut().zip(0u64..).for_each(|(address, at)| *address = at);
        let addresses = self.admit(tensor);
        self.wholes.insert(ty, addresses.clone());
        addresses
    }

    /// The addresses that `rearrange`, the kernel of `op`, makes from those of the operands.
    pub fn view(
        &mut self,
        op: (OpKind, AttrsId),
        operands: Vec<Operand>,
        rearrange: impl FnOnce(&[&Tensor]) -> Result<Tensor, String>,
    ) -> Result<Rc<Addresses>, String> {
        let identify = |each: &Operand| (Rc::as_ptr(&each.addresses), each.positions.clone());
        let key = ViewKey { op, operands: operands.iter().map(identify).collect() };
        if let Some((known, _)) = self.views.get(&key) {
            return Ok(known.clone());
        }
        let renumber = |each: &Operand| Some(each.addresses.renumbered(each.positions.as_ref()?));
        let renumbered: Vec<Option<Tensor>> = operands.iter().map(renumber).collect();
        let tensors: Vec<&Tensor> = std::iter::zip(&renumbered, &operands)
            .map(|(renumbered, operand)| renumbered.as_ref().unwrap_or(&operand.addresses.tensor))
            .collect();
        let addresses = self.admit(rearrange(&tensors)?);
        self.views.insert(key, (addresses.clone(), operands));
        Ok(addresses)
    }

    /// Counts a new entry, and empties the cache if it has grown too large.
    fn admit(&mut self, tensor: Tensor) -> Rc<Addresses> {
        const ENTRY_BYTES: usize = 256;
        const LEAST_CAPACITY: usize = 64 << 20;
        let bytes = tensor.ty().byte_count() + ENTRY_BYTES;
        if self.bytes > LEAST_CAPACITY.max(16 * self.largest) {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.largest = self.largest.max(bytes);
        Addresses::new(tensor)
    }
}
