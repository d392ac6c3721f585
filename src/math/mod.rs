//! Arithmetic that learners share. Each file with a rule in it has a twin in `shaders/math`.

pub mod factored;
pub mod lanes;
pub mod linear;
pub mod loss;
pub mod real;
pub mod schedule;
