//! Groups rows and accumulates their measures.

mod approximate;
mod count;
mod distinct;
mod extreme;
mod key_distinct;
mod pair_set;
mod sets;
mod sum;
mod tally;

use arrow::{array::ArrayRef, datatypes::DataType};

use self::{
    approximate::Approximate,
    count::Count,
    distinct::Distinct,
    extreme::Extreme,
    key_distinct::{KeyDistinct, KeyTupleCount},
    sum::Sum,
};
use crate::{
    Aggregation, Expr, Measure, MeasureKind, Result, ScanError,
    context::Context,
    expr::{Compiler, Filter, Input, Tuples},
    frame::{Frame, Vector},
    rows::{Ids, Rows},
    simd,
};

/// The groups of some rows, and a bound on every group's ID so far.
#[derive(Clone, Copy)]
struct Groups<'g> {
    ids: &'g Ids,
    bound: usize,
}

trait Accumulator {
    /// Takes one batch.
    fn add(&mut self, batch: &Rows, groups: Groups) -> Result<()>;

    /// Takes any number of rows of one group without reading them, or returns false.
    fn add_unread(&mut self, _rows: &Rows, _group: u32, _bound: usize) -> Result<bool> {
        Ok(false)
    }

    fn end_window(&mut self) -> Result<()> {
        Ok(())
    }

    /// The number of keys in the next window that suits it best.
    fn best_window(&self, _bound: usize) -> u32 {
        u32::MAX
    }

    /// Marks the groups that have had a row with a key, or returns false if it can't tell.
    fn mark_groups(&self, _seen: &mut [bool]) -> bool {
        false
    }

    /// The results of `groups`, which are in order and below `bound`. It then starts afresh.
    fn take(&mut self, groups: &[u32], bound: usize) -> Result<ArrayRef>;

    fn memory_bytes(&self) -> usize;
}

struct Measuring<'a> {
    accumulator: Box<dyn Accumulator + 'a>,
    filter: Filter<'a>,
    data_type: DataType,
}

/// A compiled [`Aggregation`], without its relation.
pub(crate) struct Aggregator<'a> {
    context: &'a Context<'a>,
    groups: Tuples<'a>,
    measures: Vec<Measuring<'a>>,
    /// Which groups have a row, where neither `groups` nor `witness` knows.
    seen: Vec<bool>,
    /// A measure that sees every row and keeps track of its groups.
    witness: Option<usize>,
}

impl<'a> Aggregator<'a> {
    pub fn new(compiler: &Compiler<'a>, plan: &Aggregation, per_key: bool) -> Result<Self> {
        let key = per_key.then(|| compiler.key_offset());
        let others = plan.groups.iter().map(|group| compiler.ids(&compiler.bind(group)?));
        let groups = compiler.tuples(key.into_iter().chain(others).collect::<Result<_>>()?);
        let sets = plan.measures.iter().filter(|measure| measure.kind == MeasureKind::Set).count();
        let measures = plan.measures.iter().map(|it| Measuring::new(compiler, it, sets.max(1)));
        let measures = measures.collect::<Result<Vec<_>>>()?;
        let sees_all = |m: &Measuring| m.filter.is_empty() && m.accumulator.mark_groups(&mut []);
        let witness = measures.iter().position(sees_all);
        Ok(Self { context: compiler.context, groups, measures, seen: Vec::new(), witness })
    }

    pub fn add(&mut self, rows: &Rows) -> Result<()> {
        if self.groups.is_constant(rows) {
            return self.add_grouped(rows);
        }
        rows.batches().try_for_each(|batch| self.add_grouped(&batch))
    }

    /// `rows` are either one batch or all of one group.
    fn add_grouped(&mut self, rows: &Rows) -> Result<()> {
        self.context.host.pause()?;
        let ids = self.groups.ids(rows)?;
        let bound = self.groups.bound();
        let witnessed = self.witness.is_some() && !self.context.window.get().is_null_key();
        if !witnessed && !self.groups.keeps_track() {
            self.seen.resize(bound.max(self.seen.len()), false);
            let seen = &mut self.seen[..];
            let range = self.groups.lone().and_then(|group| group.range(rows));
            if !range.is_some_and(|range| range.is_within(seen, rows.len())) {
                ids.for_each(1, |_, group| seen[group] = true);
            }
        }
        let host = self.context.host;
        for Measuring { accumulator, filter, .. } in &mut self.measures {
            filter.run(rows, |rows, places| {
                let kept = places.map(|places| ids.at(places));
                let ids = kept.as_ref().unwrap_or(&ids);
                let &Ids::Constant(group) = ids else {
                    return accumulator.add(rows, Groups { ids, bound });
                };
                if accumulator.add_unread(rows, group, bound)? {
                    return Ok(());
                }
                rows.batches().try_for_each(|batch| {
                    host.pause()?;
                    accumulator.add(&batch, Groups { ids, bound })
                })
            })?;
        }
        Ok(())
    }

    pub fn end_window(&mut self) -> Result<()> {
        self.measures.iter_mut().try_for_each(|measure| measure.accumulator.end_window())
    }

    pub fn best_window(&self) -> u32 {
        let bound = self.groups.bound();
        self.measures.iter().map(|m| m.accumulator.best_window(bound)).min().unwrap_or(u32::MAX)
    }

    pub fn memory_bytes(&self) -> usize {
        let measures = self.measures.iter().map(|measure| measure.accumulator.memory_bytes());
        measures.sum::<usize>() + self.groups.memory_bytes() + self.seen.len()
    }

    pub fn output_types(&self) -> Vec<DataType> {
        self.frame_inputs().iter().map(|input| input.data_type().clone()).collect()
    }

    /// Gives `each` the groups' values and the measures, some groups at a time, and starts afresh.
    pub fn take_arrays(
        &mut self,
        mut each: impl FnMut(Vec<ArrayRef>, usize) -> Result<()>,
    ) -> Result<()> {
        const GROUPS: usize = 1 << 13;
        let (groups, measures) = self.take_measures()?;
        for (groups, start) in groups.chunks(GROUPS).zip((0..).step_by(GROUPS)) {
            let mut arrays = self.groups.arrays(groups)?;
            arrays.extend(measures.iter().map(|measure| measure.slice(start, groups.len())));
            each(arrays, groups.len())?;
        }
        self.groups.clear();
        Ok(())
    }

    /// The columns of [`Self::take_frame`].
    pub fn frame_inputs(&self) -> Vec<Input<'a>> {
        let groups = self.groups.columns().iter().map(|column| match column.forgets() {
            true => Input::Values(column.domain.data_type.clone()),
            false => Input::Ids(column.domain.clone()),
        });
        groups.chain(self.measures.iter().map(|m| Input::Values(m.data_type.clone()))).collect()
    }

    /// The groups of an aggregation per key. It then starts afresh.
    pub fn take_frame(&mut self) -> Result<Frame> {
        let (groups, measures) = self.take_measures()?;
        let mut ids = self.groups.split(&groups);
        let base = self.context.window.get().base();
        ids[0].iter_mut().for_each(|offset| *offset += base);
        let groups =
            self.groups.columns().iter().zip(ids).map(|(column, ids)| match column.forgets() {
                true => column.domain.array(&ids).map(Vector::Array),
                false => Ok(Vector::Ids(ids)),
            });
        let columns = groups.chain(measures.into_iter().map(|array| Ok(Vector::Array(array))));
        let frame = Frame { columns: columns.collect::<Result<_>>()? };
        self.groups.clear();
        Ok(frame)
    }

    fn take_measures(&mut self) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let bound = self.groups.bound();
        let mut seen = std::mem::take(&mut self.seen);
        let groups = self.groups.occurred().unwrap_or_else(|| {
            seen.resize(bound, false);
            if let Some(witness) = self.witness {
                self.measures[witness].accumulator.mark_groups(&mut seen);
            }
            simd::places_of(&seen, true)
        });
        let measures = self.measures.iter_mut().map(|m| m.accumulator.take(&groups, bound));
        let measures = measures.collect::<Result<_>>()?;
        Ok((groups, measures))
    }
}

impl<'a> Measuring<'a> {
    fn new(compiler: &Compiler<'a>, measure: &Measure, sharers: usize) -> Result<Self> {
        use MeasureKind as Kind;
        let (context, kind) = (compiler.context, measure.kind);
        let args = measure.args.iter().map(|arg| compiler.bind(arg)).collect::<Result<Vec<_>>>()?;
        let arg_type = args.first().map_or(Ok(DataType::Null), |arg| compiler.data_type(arg))?;
        let accumulator: Box<dyn Accumulator> = match (kind, &args[..]) {
            (Kind::Rows, []) => Box::new(Count::default()),
            (Kind::Sum, [arg]) => Box::new(Sum::new(compiler.values(arg)?)),
            (Kind::Min | Kind::Max, [arg]) => Box::new(Extreme::new(compiler.values(arg)?, kind)),
            (Kind::DistinctCount | Kind::Set | Kind::Hll(_), [Expr::Column(0)]) => {
                Box::new(KeyDistinct::new(context, kind, &arg_type))
            }
            (Kind::DistinctCount, [Expr::Column(0), others @ ..]) => {
                let others = others.iter().map(|arg| compiler.ids(arg)).collect::<Result<_>>()?;
                Box::new(KeyTupleCount::new(context, compiler.tuples(others)))
            }
            (Kind::DistinctCount | Kind::Set, [arg]) => {
                Box::new(Distinct::new(context, kind, compiler.ids(arg)?, sharers))
            }
            (Kind::Hll(lg_k), [arg]) => Box::new(Approximate::new(compiler, lg_k, arg)?),
            _ => return Err(ScanError::InvalidPlan("a measure has the wrong arguments")),
        };
        let filter = compiler.filter(&measure.filter)?;
        Ok(Self { accumulator, filter, data_type: kind.output_type(&arg_type) })
    }
}

/// Makes room for every group, and never less than there is.
fn grow<T: Clone>(per_group: &mut Vec<T>, bound: usize, empty: T) {
    if per_group.len() < bound {
        per_group.resize(bound, empty);
    }
}

/// The state of every group, which leaves none behind.
fn take_all<T: Clone>(per_group: &mut Vec<T>, bound: usize, empty: T) -> Vec<T> {
    grow(per_group, bound, empty);
    std::mem::take(per_group)
}
