//! The integration tests, in one binary so that the crate is linked once.

mod architecture;
mod command;
mod common;
mod decisions;
mod device;
mod ensemble_oracles;
mod ensembles;
mod exports;
mod files;
mod findings;
mod folders;
mod frozen;
mod growing_logs;
mod leaks;
mod oracles;
mod order;
mod predicting;
mod properties;
mod resuming;
mod scaling;
mod scores;
mod shaders;
mod specification;
mod stored_formats;
mod support;
mod theory;
