//! The end-to-end tests, in one binary.

mod cli;
mod plugin;
