//! The sources of rows. Each gives the rows of the current window, and no two windows share a key.

mod foreign_key;
mod held;
mod join;
mod per_key;
mod projector;
mod table;
mod union;

pub(crate) use self::held::Held;
use self::{join::JoinSource, per_key::PerKeySource, table::TableSource, union::UnionSource};
use crate::{
    Result, Select, Source,
    context::Context,
    expr::{Compiler, Filter},
    rows::Rows,
};

pub(crate) type Sink<'s> = &'s mut dyn FnMut(&Rows) -> Result<()>;

trait Producer {
    /// Gives `sink` the current window's rows that pass `filter`.
    fn produce(&mut self, filter: &mut Filter, sink: Sink) -> Result<()>;
}

/// A compiled [`Select`].
pub(crate) struct Relation<'a> {
    /// Compiles expressions over the relation's columns.
    pub compiler: Compiler<'a>,
    source: Box<dyn Producer + 'a>,
    filter: Filter<'a>,
}

impl<'a> Relation<'a> {
    pub fn new(context: &'a Context<'a>, select: &Select) -> Result<Self> {
        fn boxed<'a, I>((source, inputs): (impl Producer + 'a, I)) -> (Box<dyn Producer + 'a>, I) {
            (Box::new(source), inputs)
        }
        let (source, inputs) = match &select.source {
            Source::Table(columns) => boxed(TableSource::new(context, columns)?),
            Source::PerKey(aggregation) => boxed(PerKeySource::new(context, aggregation)?),
            Source::Join(join) => boxed(JoinSource::new(context, join)?),
            Source::Union(inputs) => boxed(UnionSource::new(context, inputs)?),
        };
        let compiler = Compiler { context, inputs };
        Ok(Self { source, filter: compiler.filter(&select.filter)?, compiler })
    }

    pub fn produce(&mut self, sink: Sink) -> Result<()> {
        self.source.produce(&mut self.filter, sink)
    }
}
