//! The integration tests, in one binary so that the crate is linked once.

mod command;
mod common;
mod decisions;
mod device;
mod ensemble_oracles;
mod ensembles;
mod exports;
mod files;
mod oracles;
mod order;
mod properties;
mod resuming;
mod support;
mod theory;
