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

/// A join on the key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub left: Projection,
    pub right: Projection,
    pub kind: JoinKind,
    pub null_matches_null: bool,
    /// Further conditions for a match, over the key and the columns of both sides.
    pub on: Vec<Formula>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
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
        !matches!(self, Self::Table(_))
    }
}
