//! The store and its log, on storage that pauses and fails on cue.

mod corrections;
mod fixture;
mod interleavings;
mod log;
mod scripted;
mod store;
