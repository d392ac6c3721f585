//! Minari's layout: a group for each episode, in which N + 1 observations go with N actions. The
//! episodes are read end to end, with D4RL's `next_observations`.

use hdf5_reader::group::Group;

use super::arrays::{Array, Found};
use super::{column_key, damaged};
use crate::error::{Result, fail};

const STEP_KEYS: [&str; 4] = ["actions", "rewards", "terminations", "truncations"];

/// Nothing unless the file has that layout.
pub fn find(root: &Group) -> Result<Option<Found>> {
    let numbered =
        |group: Group| Some((group.name().strip_prefix("episode_")?.parse().ok()?, group));
    let mut episodes: Vec<(u64, Group)> =
        root.groups().map_err(damaged)?.into_iter().filter_map(numbered).collect();
    episodes.sort_by_key(|episode| episode.0);
    let mut all: Option<Found> = None;
    for (number, group) in episodes {
        let episode = transitions(&group)?;
        let Some(all) = &mut all else {
            all = Some(episode);
            continue;
        };
        let layout = |array: &Array| (array.key.clone(), array.row_shape.clone());
        if !all.arrays.iter().map(layout).eq(episode.arrays.iter().map(layout)) {
            fail!(
                Data,
                "episode_{number} has other arrays, or other widths, than the episodes before it"
            );
        }
        all.arrays
            .iter_mut()
            .zip(episode.arrays)
            .for_each(|(all, own)| all.pieces.extend(own.pieces));
    }
    Ok(all)
}

/// One episode's arrays, each with a row for each step.
fn transitions(episode: &Group) -> Result<Found> {
    let Found { arrays, mut unusable, environments } = Found::under(episode)?;
    let is_observed = |key: &str| column_key(key) == "observations";
    let is_wanted = |key: &str| is_observed(key) || STEP_KEYS.contains(&column_key(key));
    unusable.retain(|array| is_wanted(&array.key));
    let (mut states, mut rest): (Vec<Array>, Vec<Array>) = arrays
        .into_iter()
        .filter(|array| is_wanted(&array.key))
        .partition(|array| is_observed(&array.key));
    let steps = rest.first().map_or(0, Array::rows);
    if environments.is_some() {
        fail!(
            Data,
            "the observations of {} are matrices, and only vectors are read",
            episode.name()
        );
    } else if let Some(array) = states
        .iter()
        .chain(&rest)
        .find(|array| array.rows() != steps + u64::from(is_observed(&array.key)))
    {
        fail!(
            Data,
            "{} has {steps} steps and {} rows of {:?}; N + 1 observations go with N of all else",
            episode.name(),
            array.rows(),
            array.key
        );
    }
    for array in &mut states {
        let mut next = array.clone();
        next.key.insert_str(0, "next_");
        next.pieces[0].rows.start += 1;
        array.pieces[0].rows.end -= 1;
        rest.push(next);
    }
    states.extend(rest);
    Ok(Found { arrays: states, unusable, environments })
}
