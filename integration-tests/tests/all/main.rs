//! Every integration test, in one binary so that it is linked once.

mod api;
mod audiences;
mod cluster;
mod commands;
mod folders;
mod killed_loads;
mod live;
mod load_files;
mod plans;
mod random;
mod recipes;
mod retail;
mod sql_cases;
mod supervision;
mod tls;
mod tokens;
mod views;
