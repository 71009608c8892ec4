//! Distinct values of anything but the key.

use arrow::array::ArrayRef;
use headcount_sketch::{ExactSet, Members, integer_to_bit};
use roaring::RoaringTreemap;

use super::{
    Accumulator, Groups,
    pair_set::PairSet,
    sets::Meaning,
    tally::{Placement, Tally},
};
use crate::{MeasureKind, Result, context::Context, expr::IdExpr, rows::Rows};

/// The pairs are held twice while they are turned into sets.
const COPIES: usize = 2;

pub(super) struct Distinct<'a> {
    context: &'a Context<'a>,
    ids: IdExpr<'a>,
    pairs: PairSet,
    tally: Tally,
}

impl<'a> Distinct<'a> {
    /// It is one of `sharers` measures that each keep their pairs to the end.
    pub fn new(
        context: &'a Context<'a>,
        kind: MeasureKind,
        ids: IdExpr<'a>,
        sharers: usize,
    ) -> Self {
        let pairs = PairSet::new(context.host.budget() * 3 / 4 / sharers / COPIES);
        Self { context, ids, pairs, tally: Tally::new(kind) }
    }
}

impl Accumulator for Distinct<'_> {
    fn add(&mut self, batch: &Rows, groups: Groups) -> Result<()> {
        let ids = self.ids.ids(batch)?.into_buffer(batch.len());
        self.pairs.add(groups, ids, 0, self.ids.bound());
        Ok(())
    }

    /// Other IDs tend to go with the key, so a window of few keys touches few cache lines.
    fn best_window(&self, _: usize) -> u32 {
        1 << 13
    }

    fn take(&mut self, groups: &[u32], bound: usize) -> Result<ArrayRef> {
        self.pairs.drop_nulls();
        // Integers that share their high half go onto the bitmaps as they are.
        let first_bit = self.ids.domain.first_integer().map(integer_to_bit);
        let first_bit =
            first_bit.filter(|&bit| bit as u32 as usize + self.ids.bound() + 1024 < 1 << 32);
        if first_bit.is_some() {
            self.pairs.lower_ids();
        }
        let bit = first_bit.unwrap_or(0);
        let place = Placement { shard: (bit >> 32) as u32, base: bit as u32, coupons: &[] };
        self.pairs.drain(&mut self.tally, &place);
        let domain = &self.ids.domain;
        let element = &domain.data_type;
        let integers =
            |ids| Ok(ExactSet { element: element.clone(), members: Members::Integers(ids) });
        let values = |ids: RoaringTreemap| {
            let ids: Vec<u32> = ids.iter().map(|id| id as u32).collect();
            Ok(ExactSet::of_physical(element, &domain.physical(&ids)?))
        };
        let meaning = match domain.dictionary() {
            Some(column) => Meaning::Codes(element, self.context.table.dictionary_name(column)),
            None if first_bit.is_some() => Meaning::Other(&integers),
            None => Meaning::Other(&values),
        };
        let results = self.tally.take(groups, bound, meaning);
        self.ids.forget();
        results
    }

    fn memory_bytes(&self) -> usize {
        self.pairs.memory_bytes() * COPIES + self.ids.memory_bytes()
    }
}
