//! The integration tests, in one binary so that the crate is linked once.

mod command;
mod common;
mod device;
mod oracles;
mod order;
mod support;
mod theory;
