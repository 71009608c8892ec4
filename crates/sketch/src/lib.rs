//! Exact sets and HLL sketches: build, merge, serialize.

mod code_bits;
mod code_list;
mod coupon;
mod error;
mod exact_set;
mod growing_set;
mod hll;
mod hll_image;
mod union_counter;

pub use code_list::CodeList;
pub use coupon::coupons;
pub use error::SketchError;
pub use exact_set::{DictionaryName, ExactSet, Members, SetOperation, integer_to_bit};
pub use growing_set::GrowingSet;
pub use hll::{DEFAULT_LG_K, Hll, LG_K_RANGE};
