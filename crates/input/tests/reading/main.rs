//! The reader through its public interface: files in, typed rows and notes out.

mod changes;
mod fuzz;
mod ids;
mod json;
mod limits;
mod parquet;
mod round_trip;
mod shape;
mod sources;
mod support;
mod times;
