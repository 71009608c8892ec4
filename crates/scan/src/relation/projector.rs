//! Turns a relation's rows into frames.

use super::Relation;
use crate::{
    Formula, Projection, Result,
    context::Context,
    expr::{Input, VectorExpr},
    frame::{Frame, Vector},
};

pub(super) struct Projector<'a> {
    relation: Relation<'a>,
    columns: Vec<VectorExpr<'a>>,
}

impl<'a> Projector<'a> {
    /// With `as_values`, no column but the key holds IDs.
    pub fn new(context: &'a Context<'a>, projection: &Projection, as_values: bool) -> Result<Self> {
        Self::over(Relation::new(context, &projection.select)?, &projection.columns, as_values)
    }

    pub fn over(relation: Relation<'a>, columns: &[Formula], as_values: bool) -> Result<Self> {
        let compiler = &relation.compiler;
        let columns = columns.iter().map(|formula| {
            let expr = compiler.bind(formula)?;
            if as_values {
                compiler.values(&expr).map(VectorExpr::Values)
            } else {
                compiler.vector(&expr)
            }
        });
        Ok(Self { columns: columns.collect::<Result<_>>()?, relation })
    }

    /// The key, then the projection's columns.
    pub fn inputs(&self) -> Vec<Input<'a>> {
        let from = &self.relation.compiler.inputs;
        std::iter::once(from[0].clone())
            .chain(self.columns.iter().map(|it| it.input(from)))
            .collect()
    }

    pub fn frames(&mut self, mut each: impl FnMut(Frame) -> Result<()>) -> Result<()> {
        self.relation.produce(&mut |rows| {
            rows.batches().try_for_each(|batch| {
                let others = self.columns.iter_mut().map(|column| column.vector(&batch));
                let columns = std::iter::once(batch.keys().map(|keys| Vector::Ids(keys.to_vec())))
                    .chain(others);
                each(Frame { columns: columns.collect::<Result<_>>()? })
            })
        })
    }
}
