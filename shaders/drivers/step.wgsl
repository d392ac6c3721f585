// The tape of steps, and the step at hand.

struct Tape {
    steps: u32,
    // Steps on earlier tapes, modulo 2^32.
    earlier: u32,
    // The most steps that one dispatch may take.
    step_limit: u32,
    unused: u32,
    // For networks: where the list of passes of up to 2^index rows is among the words, and its length.
    passes: array<vec2u, {{step.pass_lists}}>,
    words: array<u32>,
}

@group(0) @binding(0) var<storage, read> tape: Tape;

const STRIDE = {{step.stride}}u;
#for name, bit in step.actions
const {{name}} = {{bit}}u;
#endfor

#if stage
// A workgroup fetches this many steps together, so that no step waits on device memory.
const STAGE = {{stage.steps}}u;
var<workgroup> staged: array<u32, {{stage.words}}>;
#endif

// The first word of the step at hand.
var<private> cursor: u32;

fn word(offset: u32) -> u32 {
    return {{"staged" if stage else "tape.words"}}[cursor + offset];
}

fn number(offset: u32) -> f32 {
    return bitcast<f32>(word(offset));
}

fn has(actions: u32) -> bool { return (word(0u) & actions) != 0u; }
fn segment() -> u32 { return word(0u) >> 16u; }
fn rows_arrived() -> u32 { return word(1u); }
fn batch_rows() -> u32 { return word(2u); }
fn row_place() -> u32 { return word(3u); }
fn shared_weight() -> f32 { return number(4u); }
fn shared_inverse_weight() -> f32 { return number(5u); }
fn update_number() -> f32 { return number(6u); }
fn row_energy() -> f32 { return number(7u); }
fn wanted(output: u32) -> f32 { return number({{step.targets}}u + output); }
fn unit(output: u32) -> f32 { return number({{step.units}}u + output); }
