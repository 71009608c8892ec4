//! Finds the left side's values among a dimension's, once for each code rather than each row.

use std::sync::Arc;

use headcount_segment::Physical;

use crate::{
    Dimension, Expr, Result,
    buffer::{BATCH, Buffer},
    expr::{Compiler, ValueExpr},
    rows::Rows,
};

/// Stands for a value that the dimension lacks.
pub(super) const ABSENT: u32 = 1 << 31;

pub(super) struct ForeignKey<'a> {
    pub dimension: Arc<Dimension>,
    values: ValueExpr<'a>,
    null_matches_null: bool,
    /// Whether its IDs are few enough to look them all up.
    tabulates: bool,
    /// The dimension's number for each ID, and for the key the shard that they hold for.
    table: Option<(Vec<u32>, Option<u32>)>,
}

impl<'a> ForeignKey<'a> {
    pub fn new(
        left: &Compiler<'a>,
        expr: &Expr,
        dimension: Arc<Dimension>,
        null_matches_null: bool,
    ) -> Result<Self> {
        let values = left.values(expr)?;
        let tabulates = matches!(&values, ValueExpr::Decoded(ids) if ids.has_fixed_domain() && ids.bound() <= left.widest());
        Ok(Self { dimension, values, null_matches_null, tabulates, table: None })
    }

    /// Each row's number in the dimension. NULL is 0 if it matches NULL, and else `ABSENT + 1`.
    pub fn numbers(&mut self, rows: &Rows) -> Result<Buffer> {
        let null = if self.null_matches_null { 0 } else { ABSENT + 1 };
        let find = |values: Physical| {
            let mut numbers = self.dimension.columns[0].1.find_all(values.iter());
            for (row, number) in numbers.iter_mut().enumerate().filter(|(_, number)| **number == 0)
            {
                *number = if values.get(row).is_some() { ABSENT } else { null };
            }
            numbers
        };
        let (ValueExpr::Decoded(ids), true) = (&mut self.values, self.tabulates) else {
            return Ok(find(self.values.physical(rows)?).into());
        };
        let shard = ids.domain.is_key().then(|| ids.domain.shard());
        let table = match &mut self.table {
            Some((table, made_for)) if *made_for == shard => table,
            stale => {
                let all: Vec<u32> = (0..ids.bound() as u32).collect();
                let parts = all.chunks(4 * BATCH).map(|part| ids.domain.physical(part).map(find));
                &mut stale.insert((parts.collect::<Result<Vec<_>>>()?.concat(), shard)).0
            }
        };
        Ok(Buffer::gather(table, &ids.ids(rows)?.into_buffer(rows.len())))
    }
}
