//! The sources of rows. Each gives the rows of the current window, and no two windows share a key.

mod held;
mod join;
mod keys;
mod per_key;
mod projector;
mod star;
mod table;
mod union;

pub(crate) use self::held::Held;
use self::{
    join::JoinSource, keys::KeySource, per_key::PerKeySource, table::TableSource,
    union::UnionSource,
};
use crate::{
    Join, Result, Select, Source,
    context::Context,
    expr::{Compiler, Filter, Input},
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
        let mut this = match (KeySource::new(context, &select.source)?, &select.source) {
            (Some(keys), _) => Self::of(context, keys),
            (_, Source::Table(columns)) => Self::of(context, TableSource::new(context, columns)?),
            (_, Source::PerKey(groups)) => Self::of(context, PerKeySource::new(context, groups)?),
            (_, Source::Join(join)) => Self::joined(context, join)?,
            (_, Source::Union(inputs)) => Self::of(context, UnionSource::new(context, inputs)?),
        };
        this.filter.extend(this.compiler.filter(&select.filter)?);
        Ok(this)
    }

    fn of(
        context: &'a Context<'a>,
        (source, inputs): (impl Producer + 'a, Vec<Input<'a>>),
    ) -> Self {
        let compiler = Compiler::new(context, inputs);
        Self { source: Box::new(source), filter: Filter::default(), compiler }
    }

    fn joined(context: &'a Context<'a>, join: &Join) -> Result<Self> {
        let left = Self::new(context, &join.left.select)?;
        let Some(lookup) = &join.lookup else {
            return Ok(Self::of(context, JoinSource::new(left, join, None)?));
        };
        let dimension = context.host.dimension(&join.right, lookup)?;
        match star::columns(&left, join, &dimension)? {
            Some(columns) => star::extend(left, columns, (join, lookup), dimension),
            None => Ok(Self::of(context, JoinSource::new(left, join, Some((lookup, dimension)))?)),
        }
    }

    pub fn produce(&mut self, sink: Sink) -> Result<()> {
        self.source.produce(&mut self.filter, sink)
    }
}
