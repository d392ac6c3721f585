//! Which of an ensemble's actions are choices, and how many each has.

use crate::columns::name_lookup::NameIndex;
use crate::error::{Result, fail};
use crate::features::assembly::Assembler;
use crate::limits;
use crate::source::Column;
use crate::spec::Modelling;

/// Whole numbers that go further than this are taken as amounts, unless the user says otherwise.
const MOST_FOUND: usize = 32;

/// `Dynamics::choices` for the input that has these `cells`.
pub fn count_choices(
    modelling: &Modelling,
    assembler: &Assembler,
    cells: &[f64],
    columns: &[Column],
    notes: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let actions = assembler.episodes.as_ref().map_or(0..0, |episodes| episodes.action.clone());
    let count = |cell: usize| {
        let values =
            cells.iter().skip(cell).step_by(assembler.wanted.len()).filter(|value| !value.is_nan());
        values.copied().try_fold(1, |count, value| {
            let is_choice = value.fract() == 0.0 && (0.0..limits::LEVELS as f64).contains(&value);
            if is_choice { Ok(usize::max(count, value as usize + 1)) } else { Err(value) }
        })
    };
    let mut choices = vec![0; actions.len()];
    for column in NameIndex::new(columns).find_all(&modelling.discrete)? {
        let name = &columns[column].name;
        let Some(place) =
            assembler.wanted[actions.clone()].iter().position(|own| own.column == column)
        else {
            fail!(Invalid, "`discrete` names {name:?}, which is not part of the action");
        };
        match count(actions.start + place) {
            Ok(count) => choices[place] = count,
            Err(value) => fail!(
                Data,
                "`discrete` takes whole numbers from 0 to {}, but {name:?} has {value}",
                limits::LEVELS - 1
            ),
        }
    }
    // Two choices are learned as well from one number.
    if modelling.action.is_empty()
        && choices == [0]
        && let Ok(count @ 3..=MOST_FOUND) = count(actions.start)
    {
        notes.push(format!("the action is taken as one of {count} choices; name it with `action` if it is an amount"));
        choices[0] = count;
    }
    Ok(if choices.iter().any(|&count| count > 0) { choices } else { Vec::new() })
}
