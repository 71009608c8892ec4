//! An aggregation whose groups include the key, and so are complete at the end of a window.

use super::{Producer, Relation, Sink};
use crate::{
    Aggregation, Result, ScanError,
    aggregate::Aggregator,
    context::Context,
    expr::{Filter, Input},
};

pub(super) struct PerKeySource<'a> {
    relation: Relation<'a>,
    aggregator: Aggregator<'a>,
}

impl<'a> PerKeySource<'a> {
    pub fn new(context: &'a Context<'a>, plan: &Aggregation) -> Result<(Self, Vec<Input<'a>>)> {
        let relation = Relation::new(context, &plan.select)?;
        let aggregator = Aggregator::new(&relation.compiler, plan, true)?;
        let inputs = aggregator.frame_inputs();
        Ok((Self { relation, aggregator }, inputs))
    }
}

impl Producer for PerKeySource<'_> {
    fn produce(&mut self, filter: &mut Filter, sink: Sink) -> Result<()> {
        let host = self.relation.compiler.context.host;
        self.relation.produce(&mut |rows| {
            self.aggregator.add(rows)?;
            let fits = self.aggregator.memory_bytes() <= host.budget();
            fits.then_some(()).ok_or(ScanError::OverBudget("one key's groups"))
        })?;
        self.aggregator.end_window()?;
        filter.run(&self.aggregator.take_frame()?.rows(), |rows, _| sink(rows))
    }
}
