//! Conditions, tried on a segment's layout first and then on ever fewer rows.

use super::{
    IdExpr,
    test::{Forecast, Test},
};
use crate::{Result, buffer::BATCH, rows::Rows, simd};

/// The first test reads this many rows at a time, so that the few that pass fill whole batches.
const STRETCH: usize = 16 * BATCH;

#[derive(Default)]
pub(crate) struct Filter<'a> {
    pub(super) tests: Vec<Test<'a>>,
}

impl<'a> Filter<'a> {
    /// Adds the tests of `later`, which those that it has still guard.
    pub fn extend(&mut self, later: Self) {
        self.tests.extend(later.tests);
    }

    /// Adds a test that `ids` gives `id`.
    pub fn require(&mut self, ids: IdExpr<'a>, id: u32) {
        self.tests.push(Test::Ids(ids, id, id));
    }

    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    /// Whether it is known, without reading them, that all of the rows pass or that none does.
    pub fn verdict(&self, rows: &Rows) -> Option<bool> {
        self.open_tests(rows).map_or(Some(false), |open| open.is_empty().then_some(true))
    }

    /// The tests that have to read the rows, in the best order, or `None` if no row can pass.
    fn open_tests(&self, rows: &Rows) -> Option<Vec<(f32, usize)>> {
        let mut open = Vec::new();
        for (index, test) in self.tests.iter().enumerate() {
            match test.forecast(rows) {
                Forecast::None => return None,
                Forecast::All => {}
                // Only tests that can't fail move forward, so one condition still guards a later one.
                Forecast::Share(share) => {
                    open.push((if test.may_fail() { 2.0 } else { share }, index))
                }
            }
        }
        open.sort_by(|a, b| a.0.total_cmp(&b.0));
        Some(open)
    }

    /// Calls `each` with the rows that pass: with all of `rows` at once if that is known without
    /// reading, and otherwise a batch at a time. If `rows` are one batch, it is given their places.
    pub fn run(
        &mut self,
        rows: &Rows,
        mut each: impl FnMut(&Rows, Option<&[u32]>) -> Result<()>,
    ) -> Result<()> {
        let Some(open) = self.open_tests(rows).filter(|_| rows.len() > 0) else { return Ok(()) };
        let Some((&(_, first), others)) = open.split_first() else { return each(rows, None) };
        for (_, stretch) in rows.parts(STRETCH) {
            let mut places = self.tests[first].places(&stretch)?;
            for &(_, index) in others {
                let mut kept = Vec::with_capacity(places.len());
                for places in places.chunks(BATCH) {
                    let passed = stretch.with_places(places, |rows| self.tests[index].places(rows));
                    kept.extend(simd::gather(places, &passed.transpose()?.unwrap_or_default()));
                }
                places = kept;
            }
            for places in places.chunks(BATCH) {
                stretch.with_places(places, |rows| each(rows, Some(places))).transpose()?;
            }
        }
        Ok(())
    }

    /// The places of the rows of one batch that pass.
    pub fn places(&mut self, batch: &Rows) -> Result<Vec<u32>> {
        let mut kept = Vec::new();
        self.run(batch, |rows, places| {
            kept = places.map_or_else(|| (0..rows.len() as u32).collect(), <[u32]>::to_vec);
            Ok(())
        })?;
        Ok(kept)
    }
}
