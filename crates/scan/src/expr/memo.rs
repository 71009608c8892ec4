//! A function that is evaluated once for each combination of its arguments, not once for each row.

use std::sync::Arc;

use headcount_segment::Physical;

use super::{Domain, Tuples};
use crate::{
    Function, Result,
    buffer::Buffer,
    rows::{Ids, Rows},
    simd,
};

const UNKNOWN: u32 = u32::MAX;
/// The most results that are compared to learn that a segment has only one.
const WIDEST_RANGE: u32 = 2048;

pub(crate) struct Memo<'a> {
    function: Arc<dyn Function>,
    args: Tuples<'a>,
    /// The result's ID for each tuple of arguments.
    results: Vec<u32>,
    complete: bool,
    /// If the key is an argument, the shard whose codes `results` are for.
    shard: Option<u32>,
}

impl<'a> Memo<'a> {
    pub fn new(function: Arc<dyn Function>, args: Tuples<'a>) -> Self {
        let shard = args.columns().iter().any(|arg| arg.domain.is_key()).then_some(0);
        Self { function, args, results: Vec::new(), complete: false, shard }
    }

    /// Tries every value of a lone argument now, which is cheaper than a few in each batch.
    pub fn prefill(&mut self, domain: &Domain) {
        let Some(arg) = self.args.lone().filter(|_| self.shard.is_none()) else { return };
        if arg.has_fixed_domain() {
            let all: Vec<u32> = (0..arg.bound() as u32).collect();
            self.results = vec![UNKNOWN; all.len()];
            // A value that fails may be in no row that the query keeps. If it is, it fails again.
            self.complete = self.fill(&all, domain).is_ok();
        }
    }

    /// The one result of all these rows, if that is known without reading them.
    pub fn constant(&self, rows: &Rows) -> Option<u32> {
        let range = self.args.lone().filter(|_| self.shard.is_none())?.range(rows)?;
        let (least, greatest) = range.others.unwrap_or_default();
        let results = self.results.get(least as usize..=greatest as usize)?;
        let result = results[0];
        let same = greatest - least < WIDEST_RANGE && results.iter().all(|&other| other == result);
        (same && result != UNKNOWN && (!range.nulls || self.results[0] == result)).then_some(result)
    }

    pub fn ids(&mut self, rows: &Rows, domain: &Domain) -> Result<Ids> {
        if let Some(result) = self.constant(rows) {
            return Ok(Ids::Constant(result));
        }
        if self.shard.is_some_and(|shard| shard != domain.shard()) {
            self.shard = Some(domain.shard());
            self.results.clear();
        }
        let args = self.args.ids(rows)?;
        self.results.resize(self.args.bound().max(self.results.len()), UNKNOWN);
        Ok(match args {
            Ids::Constant(args) => Ids::Constant(self.look_up(&[args], domain)?[0]),
            Ids::Each(args) => Ids::Each(self.look_up(&args, domain)?),
        })
    }

    fn look_up(&mut self, args: &[u32], domain: &Domain) -> Result<Buffer> {
        let results = Buffer::gather(&self.results, args);
        if self.complete || simd::maximum(&results) != UNKNOWN {
            return Ok(results);
        }
        let unknown = args.iter().zip(results.iter()).filter(|&(_, &result)| result == UNKNOWN);
        let mut unknown: Vec<u32> = unknown.map(|(&args, _)| args).collect();
        unknown.sort_unstable();
        unknown.dedup();
        self.fill(&unknown, domain)?;
        Ok(Buffer::gather(&self.results, args))
    }

    fn fill(&mut self, tuples: &[u32], domain: &Domain) -> Result<()> {
        for tuples in tuples.chunks(1 << 13) {
            let results = self.function.call(self.args.arrays(tuples)?, tuples.len())?;
            for (&tuple, result) in tuples.iter().zip(domain.meet(&Physical::of(&results)?)) {
                self.results[tuple as usize] = result;
            }
        }
        Ok(())
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    pub fn memory_bytes(&self) -> usize {
        self.results.len() * 4 + self.args.memory_bytes()
    }
}
