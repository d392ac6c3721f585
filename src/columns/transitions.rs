//! Which columns are an ensemble's state, action, next state, reward and episode marks.

use super::selection::{check_numeric, check_readable, find_all, find_array};
use crate::error::{Result, fail, listed};
use crate::source::Source;

/// The columns that the user named. D4RL's keys are found unasked.
pub struct TransitionNames<'a> {
    pub state: &'a [String],
    pub action: &'a [String],
    pub next_state: &'a [String],
    pub reward: &'a [String],
    pub ends: &'a [String],
    pub episode: &'a [String],
}

/// The same columns by position in a table. All but the state may be empty.
pub struct TransitionColumns {
    pub state: Vec<usize>,
    pub action: Vec<usize>,
    pub next_state: Vec<usize>,
    pub reward: Vec<usize>,
    pub ends: Vec<usize>,
    pub episode: Vec<usize>,
    /// What the user should know about the choice.
    pub notes: Vec<String>,
}

impl TransitionColumns {
    pub fn new(names: &TransitionNames, source: &dyn Source) -> Result<Self> {
        let columns = source.columns();
        let find = |given: &[String], keys: &[&str]| {
            let by_key = |key: &&str| find_array(key, columns).unwrap_or_default();
            if given.is_empty() {
                Ok(keys.iter().flat_map(by_key).collect())
            } else {
                find_all(given, columns)
            }
        };
        let unless_state_is_named = |keys| if names.state.is_empty() { keys } else { &[][..] };
        let state = find(names.state, &["observations"])?;
        let action = find(names.action, &["actions"])?;
        let next_state = find(names.next_state, unless_state_is_named(&["next_observations"]))?;
        let reward = find(names.reward, unless_state_is_named(&["rewards"]))?;
        let ends = find(names.ends, &["terminals", "timeouts"])?;
        let episode = find(names.episode, &[])?;

        if state.is_empty() {
            let names: Vec<&str> = columns.iter().map(|column| &*column.name).collect();
            fail!(
                Invalid,
                "name the state's columns with `state`, and the action's with `action`. There are: {}",
                listed(&names)
            );
        }
        if !next_state.is_empty() && next_state.len() != state.len() {
            let found = next_state.len();
            fail!(Data, "the state has {} columns, but the next state has {found}", state.len());
        }
        if reward.len() > 1 {
            fail!(Data, "the reward has {} columns, and it must have one", reward.len());
        }
        let numeric = [&state[..], &action, &next_state, &reward, &ends].concat();
        numeric.iter().try_for_each(|&column| check_numeric(&columns[column]))?;
        episode.iter().try_for_each(|&column| check_readable(&columns[column]))?;

        let unused: Vec<&str> = (0..columns.len())
            .filter(|column| !numeric.contains(column) && !episode.contains(column))
            .map(|column| &*columns[column].name)
            .collect();
        let mut notes = Vec::new();
        if !unused.is_empty() {
            notes.push(format!("left out the columns {}, which no option names", listed(&unused)));
        }
        Ok(Self { state, action, next_state, reward, ends, episode, notes })
    }
}
