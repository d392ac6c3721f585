//! Which columns are an ensemble's state, action, next state, reward and episode marks.

use std::collections::HashSet;

use super::name_lookup::NameIndex;
use super::selection::{check_numeric, check_readable};
use crate::error::{Result, fail, listed};
use crate::source::{Kind, Table, UnusableArray};

/// Columns of these names mark an episode's last row, in D4RL, Gymnasium and Minari: by termination,
/// and by a time limit.
pub const TERMINAL_KEYS: [&str; 6] =
    ["terminals", "terminal", "dones", "done", "terminations", "terminated"];
pub const TIMEOUT_KEYS: [&str; 4] = ["timeouts", "timeout", "truncations", "truncated"];
/// Columns whose names start with one of these words evidently play that part.
const ACTION_WORDS: [&str; 4] = ["actions", "action", "acts", "act"];
const REWARD_WORDS: [&str; 4] = ["rewards", "reward", "rews", "rew"];
const EPISODE_WORDS: [&str; 4] = ["episodes", "episode", "trajectory", "traj"];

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
    pub fn new(names: &TransitionNames, source: &Table) -> Result<Self> {
        let columns = &source.columns;
        let index = NameIndex::new(columns);
        let find = |given: &[String], keys: &[&str]| -> Result<Vec<usize>> {
            let is_needed = |key: &str| match given {
                [] => keys.contains(&key),
                _ => given.iter().any(|name| name == key),
            };
            let mut unusable = source.unusable_arrays.iter();
            if let Some(UnusableArray { key, reason }) =
                unusable.find(|array| is_needed(&array.key))
            {
                fail!(Data, "the array {key:?} is needed, but {reason}");
            }
            let unasked = keys.iter().flat_map(|key| index.find_array(key).unwrap_or_default());
            if given.is_empty() { Ok(unasked.collect()) } else { index.find_all(given) }
        };
        let unless_state_is_named = |keys| if names.state.is_empty() { keys } else { &[][..] };
        let mut selected = Self {
            state: find(names.state, &["observations"])?,
            action: find(names.action, &["actions"])?,
            next_state: find(names.next_state, unless_state_is_named(&["next_observations"]))?,
            reward: find(names.reward, unless_state_is_named(&["rewards"]))?,
            ends: find(names.ends, &[&TERMINAL_KEYS[..], &TIMEOUT_KEYS].concat())?,
            episode: find(names.episode, &[])?,
            notes: Vec::new(),
        };
        if names.ends.is_empty() {
            let is_text = |column: usize| matches!(columns[column].kind, Kind::Text(_));
            selected.ends.retain(|&column| !selected.state.contains(&column) && !is_text(column));
        }
        selected.check(source)?;
        selected.account_for_the_rest(source)?;
        Ok(selected)
    }

    fn numeric(&self) -> impl Iterator<Item = usize> {
        let parts = [&self.state, &self.action, &self.next_state, &self.reward, &self.ends];
        parts.into_iter().flatten().copied()
    }

    fn check(&self, source: &Table) -> Result<()> {
        let columns = &source.columns;
        let states = self.state.len();
        if states == 0 {
            fail!(
                Invalid,
                "name the state's columns with `state`, and the action's with `action`. There are: {}",
                listed(&source.column_names())
            );
        }
        if ![0, states].contains(&self.next_state.len()) {
            let found = self.next_state.len();
            fail!(Data, "the state has {states} columns, but the next state has {found}");
        }
        if self.reward.len() > 1 {
            fail!(Data, "the reward has {} columns, and it must have one", self.reward.len());
        }
        self.numeric().try_for_each(|column| check_numeric(&columns[column]))?;
        self.episode.iter().try_for_each(|&column| check_readable(&columns[column]))
    }

    /// Refuses to leave out the actions, and notes whatever else is left out.
    fn account_for_the_rest(&mut self, source: &Table) -> Result<()> {
        let used: HashSet<usize> = self.numeric().chain(self.episode.iter().copied()).collect();
        let names = source.column_names().into_iter().enumerate();
        let unused: Vec<&str> =
            names.filter(|(place, _)| !used.contains(place)).map(|(_, name)| name).collect();
        let unusable = source.unusable_arrays.iter().map(|array| &*array.key);
        let left_out = |words: &[&str]| {
            unused.iter().copied().chain(unusable.clone()).find(|name| {
                let first_word = name.split(|letter: char| !letter.is_alphabetic()).next();
                first_word.is_some_and(|word| words.contains(&&*word.to_lowercase()))
            })
        };
        if let Some(name) = left_out(&ACTION_WORDS).filter(|_| self.action.is_empty()) {
            fail!(
                Invalid,
                "the model would have no action, though there is {name:?}; name the action's columns with `action`"
            );
        }
        // D4RL and Minari keep what the simulator said of each step there.
        let unused: Vec<&str> =
            unused.iter().copied().filter(|name| !name.starts_with("infos/")).collect();
        if !unused.is_empty() {
            let action = if self.action.is_empty() { ", so the model has no `action`" } else { "" };
            self.notes.push(format!(
                "left out the columns {}, which no option names{action}",
                listed(&unused)
            ));
        }
        if let Some(name) = left_out(&REWARD_WORDS).filter(|_| self.reward.is_empty()) {
            self.notes.push(format!("no reward is learned; `reward` could name {name:?}"));
        }
        let has_resets =
            !(self.episode.is_empty() && self.ends.is_empty() && self.next_state.is_empty());
        if let Some(name) = left_out(&EPISODE_WORDS).filter(|_| !has_resets) {
            self.notes
                .push(format!("all rows are taken as one episode; `episode` could name {name:?}"));
        }
        Ok(())
    }
}
