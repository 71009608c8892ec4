//! Users' files as Arrow batches, without changing a single ID.
//!
//! Types come from all the rows, yet most input is read once. [`Input::open`] surveys the first
//! rows of each file, [`Input::plan`] decides the columns, and [`Input::read`] checks every value
//! as it converts it. If one contradicts the plan, that fails with [`InputError::SampleMisled`]:
//! drop what was read, call [`Input::survey`], and plan and read again.
//!
//! ```
//! use headcount_input::{Destination, Input, Options, Source};
//!
//! let source = Source::from_bytes("visits.csv", "day;visitor\n31.01.2026;007\n01.02.2026;7\n");
//! let destination = Destination { name: "visits".into(), table: None };
//! let input = Input::open(vec![source], Options::default(), destination)?;
//! let plan = input.plan()?;
//! assert_eq!((plan.key.as_str(), plan.time.as_deref()), ("visitor", Some("day")));
//! let report = input.read(&plan, |chunk| Ok(println!("{:?}", chunk.batch)))?;
//! assert_eq!(report.files[0].rows, 2);
//! # Ok::<(), headcount_input::InputError>(())
//! ```

mod assemble;
mod csv;
mod error;
mod evidence;
mod feed;
mod file;
mod history;
mod input;
mod json;
pub mod limits;
mod names;
mod notes;
mod options;
mod parallel;
mod parquet;
mod plan;
mod source;
mod survey;
mod tally;
mod text;
mod value;

pub use error::{BadRow, Flaw, InputError, Position};
pub use feed::{Feed, Portion};
pub use input::{Chunk, Input, Report};
pub use names::guess_roles;
pub use options::{Destination, FileRecord, Options, Table, TimeChoice};
pub use plan::Plan;
pub use source::{Located, OpenBucket, Source, locate};
pub use value::{DateFormat, DateOrder, DecimalMark};
