//! Arithmetic that learners share. Each file with a rule in it has a twin in `shaders/math`.

pub mod activation;
pub mod angle;
pub mod dense_covariance;
pub mod factored;
pub mod gaussian_output;
pub mod lanes;
pub mod least_squares;
pub mod linear;
pub mod loss;
pub mod matrix;
pub mod network;
pub mod quantiles;
pub mod random;
pub mod real;
pub mod schedule;
pub mod subnormals;
