//! What a scan computes. Every source's column 0 is the table's key.

use arrow::datatypes::DataType;
use headcount_segment::ColumnId;
use serde::{Deserialize, Serialize};

/// An expression over a source's columns, which only a [`Binder`](crate::Binder) can read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Formula(pub Vec<u8>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Plan {
    /// The rows themselves. A shard always gives them in the same order.
    Rows(Projection),
    /// The groups, then the measures. A group may come any number of times, and is to be merged.
    Partials(Aggregation),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Select {
    pub source: Source,
    /// Conditions that must all hold.
    pub filter: Vec<Formula>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// The key, then these columns.
    Table(Vec<ColumnId>),
    /// Grouped by the key as well: the key, the groups, then the measures.
    PerKey(Box<Aggregation>),
    /// The key, the left columns, then any right columns.
    Join(Box<Join>),
    /// The key, then the columns of each input in turn.
    Union(Vec<Projection>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Projection {
    pub select: Select,
    pub columns: Vec<Formula>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregation {
    pub select: Select,
    pub groups: Vec<Formula>,
    pub measures: Vec<Measure>,
}

/// A join on the key, or else through a lookup.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub left: Projection,
    pub right: Projection,
    pub lookup: Option<Lookup>,
    pub kind: JoinKind,
    pub null_matches_null: bool,
    /// Further conditions for a match, over the key and the columns of both sides.
    pub on: Vec<Formula>,
}

/// Says that a join's right side is of any table, and is matched by its first column, which the
/// join's own columns leave out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    pub table: u64,
    /// What it is matched with, over the key and the left columns.
    pub foreign: Formula,
    /// Whether one right row for each value is enough.
    pub distinct: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// For a lookup: as `Anti`, but a NULL on either side may be a match.
    NotIn,
}

impl JoinKind {
    pub fn has_right_columns(self) -> bool {
        matches!(self, Self::Inner | Self::Left)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    pub kind: MeasureKind,
    pub args: Vec<Formula>,
    pub filter: Vec<Formula>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MeasureKind {
    /// Takes no argument.
    Rows,
    Sum,
    Min,
    Max,
    /// Distinct values of one argument, or of the key together with further arguments.
    /// Partial counts add up only for the key, since no two shards or windows share one.
    DistinctCount,
    /// A serialized `ExactSet`.
    Set,
    /// A serialized `Hll` with this `lg_k`.
    Hll(u8),
}

impl MeasureKind {
    pub fn output_type(self, arg: &DataType) -> DataType {
        match (self, arg) {
            (Self::Rows | Self::DistinctCount, _) => DataType::Int64,
            (Self::Sum, DataType::Float64) | (Self::Min | Self::Max, _) => arg.clone(),
            (Self::Sum, DataType::Decimal128(_, scale)) => DataType::Decimal128(38, *scale),
            (Self::Sum, _) => DataType::Decimal128(38, 0),
            (Self::Set | Self::Hll(_), _) => DataType::LargeBinary,
        }
    }
}

impl Plan {
    pub fn select(&self) -> &Select {
        match self {
            Self::Rows(Projection { select, .. }) | Self::Partials(Aggregation { select, .. }) => {
                select
            }
        }
    }
}

impl Source {
    /// Whether it brings a key's rows together, so that the NULL key's must come from all shards.
    pub fn is_per_key(&self) -> bool {
        match self {
            Self::Table(_) => false,
            Self::Join(join) if join.lookup.is_some() => join.left.select.source.is_per_key(),
            _ => true,
        }
    }

    /// The tables that it looks rows up in.
    pub fn lookup_tables(&self) -> Vec<u64> {
        let within = |rows: &Projection| rows.select.source.lookup_tables();
        match self {
            Self::Table(_) => Vec::new(),
            Self::PerKey(plan) => plan.select.source.lookup_tables(),
            Self::Union(inputs) => inputs.iter().flat_map(within).collect(),
            Self::Join(join) => {
                let own = join.lookup.iter().map(|lookup| lookup.table);
                own.chain(within(&join.left)).chain(within(&join.right)).collect()
            }
        }
    }
}
