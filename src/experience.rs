//! Transitions as an agent collects them, with the ends of its episodes.

use std::collections::VecDeque;

use crate::dynamics::Transitions;
use crate::error::{Result, fail};
use crate::features::row_chunk::RowChunk;
use crate::features::state_encoding::StateEncoding;
use crate::format::persist;
use crate::math::random::mix;

/// The most episodes that can end in one step of all environments, and have their next row known.
const MOST_AWAITED: usize = 1 << 10;

/// [`Transitions`], and Gymnasium's flags for each. Either list of flags may be empty.
///
/// A vectorised environment follows an end with a row from the final state to the next episode's
/// first. Such rows are left out, whether they come in the same call or a later one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Experience<'a> {
    /// The steps, of any number of environments.
    pub transitions: Transitions<'a>,
    /// Whether each reached a terminal state. The probability of termination is learned from these.
    pub terminated: &'a [bool],
    /// Whether each reached a time limit.
    pub truncated: &'a [bool],
}

impl<'a> From<Transitions<'a>> for Experience<'a> {
    fn from(transitions: Transitions<'a>) -> Self {
        Self { transitions, ..Self::default() }
    }
}

/// Fingerprints of the latest final states from which no row has started yet.
#[derive(Clone, Debug, Default)]
pub(crate) struct FinalStates {
    waiting: VecDeque<u64>,
}
persist!(FinalStates => FinalStates { waiting });

impl Experience<'_> {
    /// The rows to learn, and whether each is terminal if that is known.
    pub(crate) fn without_resets(
        &self,
        encoding: &StateEncoding,
        final_states: &mut FinalStates,
    ) -> Result<(RowChunk<'static>, Vec<bool>)> {
        let rows = self.transitions.checked(encoding)?;
        for (name, flags) in [("terminated", self.terminated), ("truncated", self.truncated)] {
            if ![0, rows.len()].contains(&flags.len()) {
                fail!(
                    Invalid,
                    "there are {} transitions, but {name} has {} flags",
                    rows.len(),
                    flags.len()
                );
            }
        }
        let waiting = &mut final_states.waiting;
        let mut kept = Vec::new();
        for (number, row) in rows.iter().enumerate() {
            let start = fingerprint(&row.x[..encoding.states()]);
            let is_end = [self.terminated, self.truncated]
                .iter()
                .any(|flags| flags.get(number) == Some(&true));
            if is_end {
                waiting.push_back(fingerprint(&row.y[..encoding.states()]));
                waiting.drain(..waiting.len().saturating_sub(MOST_AWAITED));
            } else if let Some(place) = waiting.iter().position(|&state| state == start) {
                waiting.remove(place);
                continue;
            }
            kept.push(number);
        }
        let terminated =
            kept.iter().filter_map(|&number| self.terminated.get(number)).copied().collect();
        Ok((rows.picked(kept), terminated))
    }
}

/// It is stored, so it must not depend on the standard library's choice of hash.
fn fingerprint(state: &[f64]) -> u64 {
    state.iter().fold(0, |sum: u64, value| {
        let bits = sum.rotate_left(23) ^ value.to_bits();
        let low = mix(bits as u32);
        u64::from(mix((bits >> 32) as u32 ^ low)) << 32 | u64::from(low)
    })
}
