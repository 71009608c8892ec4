//! Compiled expressions. Each gives IDs, values or the rows that pass, whichever its user wants.

mod compiler;
mod domain;
mod filter;
mod foreign_key;
mod ids;
mod memo;
mod pairing;
mod test;
mod tuples;
mod values;

pub(crate) use self::{
    compiler::{Compiler, Input, VectorExpr},
    domain::{Domain, Grid},
    filter::Filter,
    foreign_key::{ABSENT, ForeignKey, Question, Wanted},
    ids::IdExpr,
    pairing::Pairing,
    tuples::Tuples,
    values::ValueExpr,
};
