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

// Where the step at hand begins.
var<private> cursor: u32;

#if stage
// A workgroup fetches this many steps together, so that no step waits on device memory. It holds
// them as vectors, since loading single words would take longer than the arithmetic.
const STAGE = {{stage.steps}}u;
const STEP_VECTORS = {{stage.vectors}}u;
var<workgroup> staged: array<vec4u, STAGE * STEP_VECTORS>;

fn word(offset: u32) -> u32 {
    let vector = staged[cursor + offset / 4u];
    return vector[offset % 4u];
}
#else
fn word(offset: u32) -> u32 {
    return tape.words[cursor + offset];
}
#endif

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
fn wanted(output: u32) -> f32 { return number({{step.x if stage else step.targets}}u + output); }
fn unit(output: u32) -> f32 { return number({{step.x + outputs|length if stage else step.units}}u + output); }
