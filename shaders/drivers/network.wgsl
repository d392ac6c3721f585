// The phases in which a network takes one pass of steps. The host lists the passes after the tape's
// steps, and `fused.wgsl` or `tiled.wgsl` puts the phases in order.
// Within a dispatch, threads hand each other values only through workgroup memory. wgpu does not
// mark buffers coherent, so on AMD a barrier does not show one thread another's storage write.

const THREADS = {{threads}}u;
const SLOTS = {{tiling.slots}}u;
// The first slot after the fields that have a value for each parameter.
const NUMBERS = {{(fields|rejectattr("spread")|first).slot}}u;
// Among the numbers: 0 or the row of its divergence, and the passes of this tape that it has finished.
const MARK = SLOTS - NUMBERS - 2u;
const DONE = MARK + 1u;
const PARAMETERS = {{network.parameters}}u;
const GRADIENT = {{(fields|selectattr("name", "eq", "gradient_sum")|first).slot}}u;
// In scratch memory: each row's three scores and its status, then the gradient's length.
const SCORES = {{scratch.scores}}u;
const SQUARES = {{scratch.squares}}u;
// A row's status.
const NOTHING_TO_TALLY = 0.0;
const TO_TALLY = 1.0;
const DIVERGED = 2.0;

@group(0) @binding(1) var<storage, read_write> state: array<u32>;
// The learner's slots from NUMBERS on, between `enter` and `leave`.
var<workgroup> numbers: array<u32, SLOTS - NUMBERS>;

// A field with a number for each parameter holds only that of the parameter at hand.
#for field in fields
var<private> {{field.name}}: {{"array<f32, %d>"|format(1 if field.spread else field.length) if field.array else "f32"}};
#endfor
var<private> predictions: array<f32, {{outputs|length}}>;
var<private> slopes: array<f32, {{outputs|length}}>;
var<private> learner: u32;
var<private> learners: u32;
// Where this learner's state and scratch memory begin.
var<private> first: u32;
var<private> scratch_first: u32;
// The pass at hand.
var<private> start: u32;
var<private> row_count: u32;
var<private> pass_actions: u32;
#if options.clip
var<workgroup> part_squares: array<f32, THREADS>;
#endif

#include "drivers/report.wgsl"

#include "drivers/step.wgsl"

#include "learners/ensemble_head.wgsl"

#include "math/logistic.wgsl"

#include "math/loss.wgsl"

#include "math/activation_and_output.wgsl"

#include "math/network.wgsl"

#include "learners/mlp.wgsl"

#macro cell(field, index)
{{"%s[%d]"|format(field.name, index) if field.array else field.name-}}
#endmacro
fn load_numbers() {
#for field in fields if not field.spread
  #for index in range(field.length)
    {{cell(field, index)}} = bitcast<f32>(numbers[{{field.slot + index}}u - NUMBERS]);
  #endfor
#endfor
}

fn store_numbers() {
#for field in fields if not field.spread and not field.constant
  #for index in range(field.length)
    numbers[{{field.slot + index}}u - NUMBERS] = bitcast<u32>({{cell(field, index)}});
  #endfor
#endfor
}

fn enter(workgroup: vec3u, workgroups: vec3u, thread: u32) {
    learner = workgroup.y;
    learners = workgroups.y;
    first = learner * SLOTS;
    scratch_first = learner * {{0 if fused else scratch.words}}u;
    for (var slot = thread; slot < SLOTS - NUMBERS; slot += THREADS) {
        numbers[slot] = state[first + NUMBERS + slot];
    }
}

fn leave(thread: u32) {
    workgroupBarrier();
    for (var slot = thread; slot < SLOTS - NUMBERS; slot += THREADS) {
        state[first + NUMBERS + slot] = numbers[slot];
    }
}

// These two are barriers, and their results may decide whether a later barrier is reached.
fn finished_passes() -> u32 { return workgroupUniformLoad(&numbers[DONE]); }
fn is_running() -> bool { return workgroupUniformLoad(&numbers[MARK]) == 0u; }

fn pass_count() -> u32 { return tape.passes[{{pass_list}}].y; }

// The compiler cannot prove that private variables agree between threads, so a branch around a
// barrier tests this copy of the pass.
struct Pass {
    rows: u32,
    actions: u32,
}

fn open_pass(index: u32) -> Pass {
    let at = tape.passes[{{pass_list}}].x + 3u * index;
    let opened = Pass(tape.words[at + 1u], tape.words[at + 2u]);
    start = tape.words[at];
    row_count = opened.rows;
    pass_actions = opened.actions;
    return opened;
}

#set last = network.layers|length - 1
// Scores one row, and replaces its outputs by the loss's derivatives.
fn assess_row(row: u32) {
    load_numbers();
    cursor = (start + row) * STRIDE;
    let row_weight = select(0.0, row_weight(), has(LEARN));
    let unseen = (pass_actions & LEARN) != 0u && row_weight == 0.0;
    var size = 0u;
#for unit in range(network.layers[last].units)
    let z{{unit}} = select(scratch[delta{{last}}(row, {{unit}}u)], 0.0, unseen);
    size = max(size, bitcast<u32>(z{{unit}}) & 0x7fffffffu);
#endfor
#for o in outputs
    predictions[{{o}}] = z{{o}};
#endfor
    let scores = assess();
#for s in scores
    scratch[scratch_first + SCORES + 4u * row + {{s}}u] = scores[{{s}}] * shared_weight();
#endfor
    let counts = has({{"LEARN" if tracks_noise else "0u" if emits else "SCORE | CLOSE"}});
    let status = select(select(NOTHING_TO_TALLY, TO_TALLY, counts), DIVERGED, size >= {{limit_bits}}u);
    scratch[scratch_first + SCORES + 4u * row + 3u] = status;
#for o in outputs
  #set raw = o + outputs|length
  #if emits
    if has(CLOSE) {
        emit({{o}}u, z{{o}});
        emit({{raw}}u, {{"exp(log_variance(z%d).x)"|format(raw) if network.gaussian else "noise_mean[%d]"|format(o)}});
    }
  #endif
  #if network.gaussian
    let both{{o}} = gaussian_slopes(slopes[{{o}}], z{{raw}}) * row_weight;
    scratch[delta{{last}}(row, {{o}}u)] = both{{o}}.x;
    scratch[delta{{last}}(row, {{raw}}u)] = both{{o}}.y;
  #else
    scratch[delta{{last}}(row, {{o}}u)] = slopes[{{o}}] * row_weight;
  #endif
#endfor
}

// One thread takes the rows in order, so that no sum depends on where passes were cut.
// The driver's `row_score` gives it the words from SCORES on.
fn tally_rows() {
    load_numbers();
    for (var row = 0u; row < row_count; row++) {
        cursor = (start + row) * STRIDE;
        let status = row_score(4u * row + 3u);
        if status == NOTHING_TO_TALLY {
            continue;
        }
        if status == DIVERGED {
            numbers[MARK] = rows_arrived();
            break;
        }
#if tracks_noise
        if has(LEARN) && row_weight() > 0.0 {
  #for o in outputs
            slopes[{{o}}] = scratch[delta{{last}}(row, {{o}}u)] / row_weight();
  #endfor
            track_noise();
        }
#endif
#if not emits
  #for s in scores
        if has(SCORE) { sums[{{s}}] += row_score(4u * row + {{s}}u); }
        if has(CLOSE) {
            emit({{s}}u, sums[{{s}}]);
            sums[{{s}}] = 0.0;
        }
  #endfor
#endif
    }
    store_numbers();
}

#if options.clip
// Totals the squares of the summed gradient, given this thread's share of them.
fn total_squares(thread: u32, share: f32) {
    part_squares[thread] = share;
    workgroupBarrier();
    if thread == 0u {
        var sum = 0.0;
        for (var other = 0u; other < THREADS; other++) {
            sum += part_squares[other];
        }
        scratch[scratch_first + SQUARES] = sum;
    }
}
#endif

// Whether `add_gradient` also updates its parameter, and with what.
var<private> updating: bool;
var<private> update_rate: f32;
var<private> update_scale: f32;
// Of the summed gradients that this thread has added to.
var<private> own_squares: f32;

fn open_update() {
    load_numbers();
    cursor = (start + row_count - 1u) * STRIDE;
    tick();
    updating = true;
    update_rate = lr * schedule_factor(update_number());
    update_scale = gradient_scale(scratch[scratch_first + SQUARES]);
}

#set spread = fields|selectattr("spread")|list
// One parameter's number in each field.
alias Parameter = array<f32, {{spread|length}}>;

fn load_parameter(place: u32) -> Parameter {
    return Parameter({% for field in spread %}weight({{field.slot}}u + place), {% endfor %});
}

fn add_gradient(place: u32, sum: f32, held: Parameter) {
#for field in spread
    {{field.name}}[0] = held[{{loop.index0}}];
#endfor
    gradient_sum[0] += sum;
    own_squares = fma(gradient_sum[0], gradient_sum[0], own_squares);
    if updating {
        learn(update_rate, update_scale);
#for field in spread if field.name != "gradient_sum"
        state[first + {{field.slot}}u + place] = bitcast<u32>({{field.name}}[0]);
#endfor
    }
    state[first + GRADIENT + place] = bitcast<u32>(gradient_sum[0]);
}

// One thread ends the pass.
fn close_pass(index: u32) {
    if (pass_actions & APPLY) != 0u && numbers[MARK] == 0u {
        load_numbers();
        tick();
        store_numbers();
    }
    numbers[DONE] = (index + 1u) % pass_count();
    if index + 1u == pass_count() {
        atomicAdd(&report.finished, 1u);
    }
}
