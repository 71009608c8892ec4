//! An HLL sketch whose state depends only on the set of coupons, never on their order.

use std::ops::RangeInclusive;

use headcount_segment::in_eights;

use crate::SketchError;

pub const DEFAULT_LG_K: u8 = 14;
/// What DataSketches allows.
pub const LG_K_RANGE: RangeInclusive<u8> = 4..=21;

const SLOT_BITS: u32 = 26;
const SPARSE_TAG: u8 = b'h';
const DENSE_TAG: u8 = b'H';

#[derive(Clone, Debug, PartialEq)]
pub struct Hll {
    pub(crate) lg_k: u8,
    pub(crate) state: State,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    /// May hold repeats until it is settled.
    Coupons(Vec<u32>),
    Registers(Box<[u8]>),
}

impl Hll {
    /// # Panics
    /// If `lg_k` is outside [`LG_K_RANGE`].
    pub fn new(lg_k: u8) -> Self {
        assert!(LG_K_RANGE.contains(&lg_k));
        Self { lg_k, state: State::Coupons(Vec::new()) }
    }

    /// Adds a coupon. 0, which stands for NULL, adds nothing.
    #[inline(always)]
    pub fn insert(&mut self, coupon: u32) {
        match &mut self.state {
            State::Registers(registers) => raise(registers, coupon),
            State::Coupons(_) => self.insert_sparse(coupon),
        }
    }

    pub fn insert_all(&mut self, mut coupons: &[u32]) {
        while let (State::Coupons(_), Some((&first, rest))) = (&self.state, coupons.split_first()) {
            self.insert_sparse(first);
            coupons = rest;
        }
        if let State::Registers(registers) = &mut self.state {
            let registers = &mut registers[..];
            in_eights(coupons, |_, coupon| raise(registers, coupon));
        }
    }

    pub fn is_empty(&self) -> bool {
        match &self.state {
            State::Coupons(coupons) => coupons.is_empty(),
            State::Registers(registers) => registers.iter().all(|&rank| rank == 0),
        }
    }

    fn insert_sparse(&mut self, coupon: u32) {
        let State::Coupons(coupons) = &mut self.state else { return };
        if coupon != 0 {
            coupons.push(coupon);
            if coupons.len() == coupons.capacity() {
                self.settle();
                if let State::Coupons(coupons) = &mut self.state {
                    coupons.reserve(coupons.len() + 1);
                }
            }
        }
    }

    /// Adds all of `other`. The result has the lower precision of the two.
    pub fn merge(&mut self, other: &Self) {
        if other.lg_k < self.lg_k {
            let finer = std::mem::replace(self, Self::new(other.lg_k));
            self.merge(&finer);
        }
        match &other.state {
            State::Coupons(coupons) => self.insert_all(coupons),
            State::Registers(theirs) => {
                let ours = self.registers();
                for theirs in theirs.chunks(ours.len()) {
                    ours.iter_mut().zip(theirs).for_each(|(our, &their)| *our = their.max(*our));
                }
            }
        }
    }

    /// Drops repeats, and turns to registers at the size where DataSketches does.
    pub(crate) fn settle(&mut self) {
        let State::Coupons(coupons) = &mut self.state else { return };
        coupons.sort_unstable();
        coupons.dedup();
        if coupons.len() > if self.lg_k < 8 { 7 } else { 3 << (self.lg_k - 5) } {
            self.registers();
        }
    }

    fn registers(&mut self) -> &mut [u8] {
        if let State::Coupons(coupons) = &self.state {
            let mut registers = vec![0; 1 << self.lg_k];
            coupons.iter().for_each(|&coupon| raise(&mut registers, coupon));
            self.state = State::Registers(registers.into());
        }
        match &mut self.state {
            State::Registers(registers) => registers,
            State::Coupons(_) => unreachable!("the coupons became registers above"),
        }
    }

    pub fn to_bytes(&mut self) -> Vec<u8> {
        self.settle();
        match &self.state {
            State::Coupons(coupons) => {
                let coupons = coupons.iter().flat_map(|coupon| coupon.to_le_bytes());
                [SPARSE_TAG, self.lg_k].into_iter().chain(coupons).collect()
            }
            State::Registers(registers) => [&[DENSE_TAG, self.lg_k], &registers[..]].concat(),
        }
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SketchError> {
        match *bytes {
            [_, lg_k, ..] if !LG_K_RANGE.contains(&lg_k) => Err(SketchError::NotASketch),
            [SPARSE_TAG, lg_k, ref coupons @ ..] if coupons.len() % 4 == 0 => {
                Ok(Self::of_coupons(lg_k, coupons))
            }
            [DENSE_TAG, lg_k, ref registers @ ..]
                if registers.len() == 1 << lg_k && registers.iter().fold(0, |a, b| a | b) < 64 =>
            {
                Ok(Self { lg_k, state: State::Registers(registers.into()) })
            }
            _ => Err(SketchError::NotASketch),
        }
    }

    pub(crate) fn of_coupons(lg_k: u8, bytes: &[u8]) -> Self {
        let coupons = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let coupons = coupons.filter(|coupon| coupon >> SLOT_BITS != 0).collect();
        Self { lg_k, state: State::Coupons(coupons) }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.state {
                State::Coupons(coupons) => coupons.capacity() * 4,
                State::Registers(registers) => registers.len(),
            }
    }
}

#[inline(always)]
fn raise(registers: &mut [u8], coupon: u32) {
    let register = &mut registers[coupon as usize & (registers.len() - 1)];
    *register = (*register).max((coupon >> SLOT_BITS) as u8);
}
