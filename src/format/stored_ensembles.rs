//! The part of a checkpoint that only ensembles have. See `stored` for the rules of a change.

use serde::{Deserialize, Serialize};

use super::stored::{Moments, Standardizer, records};

records! {
    EnsembleState { random_calls: u64, drift: Drift }
    Drift { from_row: u64, earlier_rows: u64, moments: Moments, scale: Standardizer }
}
