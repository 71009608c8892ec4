//! Every integration test, in one binary so that it is linked once.

mod api;
mod cluster;
mod commands;
mod folders;
mod killed_loads;
mod retail;
mod supervision;
mod tls;
mod tokens;
