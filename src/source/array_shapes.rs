//! How the named arrays of an `.npz` or an HDF5 file line up as the rows of one table.
//! `_tables.py` has the same rules for arrays in memory.

const STATE_KEYS: [&str; 5] = ["observations", "observation", "obs", "states", "state"];
const ACTION_KEYS: [&str; 5] = ["actions", "action", "acts", "act", "u"];

/// The number of environments, if this is an array of states that is steps × environments × values.
pub fn environments(key: &str, shape: &[u64]) -> Option<u64> {
    (STATE_KEYS.contains(&key) && shape.len() == 3).then(|| shape[1])
}

/// The shape of an array once the `environments` take turns along its first axis.
pub fn interleaved(shape: &[u64], environments: Option<u64>) -> Vec<u64> {
    match *shape {
        [steps, count, ref rest @ ..] if Some(count) == environments => {
            [&[steps.saturating_mul(count)], rest].concat()
        }
        _ => shape.to_vec(),
    }
}

/// Which lengths the arrays of one table may have.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub rows: u64,
    /// A step less, if the arrays are a trajectory: N + 1 states, with N actions between them.
    shortest: u64,
}

impl Lengths {
    /// `arrays` are keys and numbers of rows.
    pub fn new(arrays: &[(&str, u64)], environments: Option<u64>) -> Self {
        let rows = arrays.iter().map(|array| array.1).max().unwrap_or(0);
        let shorter = rows.saturating_sub(environments.unwrap_or(1));
        let has = |keys: &[&str], length| {
            arrays.iter().any(|&(key, rows)| rows == length && keys.contains(&key))
        };
        let is_trajectory = has(&STATE_KEYS, rows) || has(&ACTION_KEYS, shorter);
        Self { rows, shortest: if is_trajectory { shorter } else { rows } }
    }

    /// Why an array of this many `rows` does not fit, if it does not.
    pub fn misfit(&self, rows: u64) -> Option<String> {
        (rows != self.rows && rows != self.shortest)
            .then(|| format!("it has {rows} rows, not {}", self.rows))
    }
}
