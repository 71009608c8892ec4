//! HLL sketches of anything but the key.

use arrow::array::ArrayRef;

use super::{Accumulator, Groups, tally::Sketches};
use crate::{
    Expr, Result,
    buffer::Buffer,
    expr::{Compiler, ValueExpr},
    rows::Rows,
};

pub(super) struct Approximate<'a> {
    values: ValueExpr<'a>,
    /// For a dictionary column, each code's coupon, so that no row is hashed.
    coupons: Option<Vec<u32>>,
    sketches: Sketches,
}

impl<'a> Approximate<'a> {
    pub fn new(compiler: &Compiler<'a>, lg_k: u8, arg: &Expr) -> Result<Self> {
        let (values, context) = (compiler.values(arg)?, compiler.context);
        let dictionary = match &values {
            ValueExpr::Decoded(ids)
                if !ids.domain.is_key() && ids.bound() * 8 < context.host.budget() =>
            {
                ids.domain.dictionary()
            }
            _ => None,
        };
        let coupons = dictionary.map(|column| context.table.coupons(column, 0)).transpose()?;
        Ok(Self { values, coupons, sketches: Sketches::new(lg_k) })
    }
}

impl Accumulator for Approximate<'_> {
    fn add(&mut self, batch: &Rows, groups: Groups) -> Result<()> {
        let coupons = match (&mut self.values, &self.coupons) {
            (ValueExpr::Decoded(codes), Some(coupons)) => {
                Buffer::gather(coupons, &codes.ids(batch)?.into_buffer(batch.len()))
            }
            (values, _) => headcount_sketch::coupons(&values.array(batch)?)?.into(),
        };
        let sketches = self.sketches.for_adding(coupons.len(), groups.bound);
        groups.ids.for_each(coupons.len(), |row, group| sketches[group].insert(coupons[row]));
        Ok(())
    }

    fn best_window(&self, _: usize) -> u32 {
        1 << 13
    }

    fn take(&mut self, groups: &[u32], bound: usize) -> Result<ArrayRef> {
        Ok(self.sketches.take(groups, bound))
    }

    fn memory_bytes(&self) -> usize {
        self.sketches.memory_bytes() + self.coupons.as_ref().map_or(0, |coupons| coupons.len() * 4)
    }
}
