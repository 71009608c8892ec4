//! The rows of several relations, one after another.

use super::{Producer, Sink, projector::Projector};
use crate::{
    Projection, Result, ScanError,
    context::Context,
    expr::{Filter, Input},
};

pub(super) struct UnionSource<'a>(Vec<Projector<'a>>);

impl<'a> UnionSource<'a> {
    pub fn new(context: &'a Context<'a>, inputs: &[Projection]) -> Result<(Self, Vec<Input<'a>>)> {
        // Each input would give its IDs a meaning of its own.
        let projectors = inputs.iter().map(|input| Projector::new(context, input, true));
        let projectors = projectors.collect::<Result<Vec<_>>>()?;
        let mut inputs =
            projectors.first().ok_or(ScanError::InvalidPlan("an empty union"))?.inputs();
        inputs[1..].iter_mut().for_each(|input| *input = Input::Values(input.data_type().clone()));
        Ok((Self(projectors), inputs))
    }
}

impl Producer for UnionSource<'_> {
    fn produce(&mut self, filter: &mut Filter, sink: Sink) -> Result<()> {
        let mut inputs = self.0.iter_mut();
        inputs.try_for_each(|input| {
            input.frames(|frame| filter.run(&frame.rows(), |rows, _| sink(rows)))
        })
    }
}
