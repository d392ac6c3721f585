//! Tapes and states as the 32-bit words that the shaders read.

use std::collections::BTreeMap;

use crate::engine::learner_states::{PADDING, States, Tiling};
use crate::tape::fixed_weight_passes::NetworkPass;
use crate::tape::{APPLY, LEARN, StepHeader, StepLayout, Tape};

pub const WORD: usize = size_of::<u32>();
/// Words in a step's header.
pub const STEP_HEADER: usize = size_of::<StepHeader>() / WORD;
/// Lists of passes that a tape may have; an even number, so that its steps stay aligned.
pub const PASS_LISTS: usize = 10;
/// The word of a tape's header that holds the most steps for one dispatch.
pub const STEP_LIMIT: usize = 2;
/// Words before a tape's first step.
pub const TAPE_HEADER: usize = 4 + 2 * PASS_LISTS;

/// Words in a step: a multiple of four, so that loads can be merged into 128-bit ones.
pub fn stride(layout: StepLayout) -> usize {
    (STEP_HEADER + layout.stride()).next_multiple_of(4)
}

/// The shaders' `Tape`. `passes` has a list for each greatest length that some network takes.
pub fn encode_tape(
    tape: &Tape,
    layout: StepLayout,
    passes: &BTreeMap<usize, Vec<NetworkPass>>,
    earlier: u32,
    step_limit: usize,
) -> Vec<u32> {
    let mut words = Vec::with_capacity(TAPE_HEADER + tape.headers.len() * stride(layout));
    words.extend([tape.headers.len() as u32, earlier, step_limit as u32]);
    words.resize(TAPE_HEADER, 0);
    for (header, values) in tape.headers.iter().zip(tape.values.chunks(layout.stride())) {
        let end = words.len() + stride(layout);
        words.extend(bytemuck::cast::<StepHeader, [u32; STEP_HEADER]>(*header));
        words.extend(values.iter().map(|&value| (value as f32).to_bits()));
        words.resize(end, 0);
    }
    for (most, passes) in passes {
        let list = [words.len() - TAPE_HEADER, passes.len()].map(|number| number as u32);
        words[4 + 2 * most.ilog2() as usize..][..2].copy_from_slice(&list);
        words.extend(passes.iter().flat_map(|pass| {
            let actions = u16::from(pass.learns) * LEARN + u16::from(pass.applies) * APPLY;
            [pass.steps.start as u32, pass.steps.len() as u32, actions.into()]
        }));
    }
    words
}

/// Tiles for `lanes` learners, of which those that `members` does not fill are padding.
pub fn encode_states<'a>(
    mut members: impl Iterator<Item = (&'a [f64], u32)>,
    lanes: usize,
    tiling: Tiling,
    done: u32,
) -> Vec<u32> {
    let mut words = vec![0; lanes * tiling.slots];
    let blank = vec![0.0; tiling.slots - 2];
    for lane in 0..lanes {
        let (values, mark) = members.next().unwrap_or((&blank, PADDING));
        let slots = values.iter().map(|&value| (value as f32).to_bits()).chain([mark, done]);
        for (place, word) in tiling.places(lane).zip(slots) {
            words[place] = word;
        }
    }
    words
}

/// Appends the learners at `lanes` of these tiles to `states`.
pub fn decode_states(words: &[u32], lanes: &[usize], tiling: Tiling, states: &mut States) {
    for &lane in lanes {
        let mut slots = tiling.places(lane).map(|place| words[place]);
        states
            .values
            .extend(slots.by_ref().take(states.slots).map(|word| f64::from(f32::from_bits(word))));
        states.marks.extend(slots.next());
    }
}
