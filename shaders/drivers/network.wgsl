// The phases in which a network takes one pass of steps. The host lists the passes after the tape's
// steps, and `fused.wgsl` or `tiled.wgsl` puts the phases in order.

const THREADS = {{threads}}u;
const SLOTS = {{tiling.slots}}u;
// After the fields: 0 or the row of its divergence, and the passes of this tape that it has finished.
const MARK = SLOTS - 2u;
const DONE = SLOTS - 1u;
const PARAMETERS = {{network.parameters}}u;
const GRADIENT = {{(fields|selectattr("name", "eq", "gradient_sum")|first).slot}}u;
// In scratch memory: each row's three scores and whether it diverged, then the gradient's length.
const SCORES = {{scratch.scores}}u;
const SQUARES = {{scratch.squares}}u;

@group(0) @binding(1) var<storage, read_write> state: array<u32>;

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
var<private> rows: u32;
var<private> pass_actions: u32;
#if options.clip
var<workgroup> part_squares: array<f32, THREADS>;
#endif

#include "drivers/report.wgsl"

#include "drivers/step.wgsl"

#include "learners/head.wgsl"

#include "math/logistic.wgsl"

#include "math/loss.wgsl"

#include "math/unit.wgsl"

#include "math/network.wgsl"

#include "learners/mlp.wgsl"

#macro cell(field, index)
{{"%s[%d]"|format(field.name, index) if field.array else field.name-}}
#endmacro
fn load_numbers() {
#for field in fields if not field.spread
  #for index in range(field.length)
    {{cell(field, index)}} = bitcast<f32>(state[first + {{field.slot + index}}u]);
  #endfor
#endfor
}

fn store_numbers() {
#for field in fields if not field.spread and not field.constant
  #for index in range(field.length)
    state[first + {{field.slot + index}}u] = bitcast<u32>({{cell(field, index)}});
  #endfor
#endfor
}

fn enter(workgroup: vec3u, workgroups: vec3u) {
    learner = workgroup.y;
    learners = workgroups.y;
    first = learner * SLOTS;
    scratch_first = learner * {{0 if fused else scratch.words}}u;
}

fn pass_count() -> u32 { return tape.passes[{{pass_list}}].y; }
fn is_running() -> bool { return state[first + MARK] == 0u; }

fn open_pass(pass_index: u32) {
    let at = tape.passes[{{pass_list}}].x + 3u * pass_index;
    start = tape.words[at];
    rows = tape.words[at + 1u];
    pass_actions = tape.words[at + 2u];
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
    scratch[scratch_first + SCORES + 4u * row + {{s}}u] = scores[{{s}}];
#endfor
    scratch[scratch_first + SCORES + 4u * row + 3u] = f32(size >= {{limit_bits}}u);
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
fn tally_rows() {
    load_numbers();
    for (var row = 0u; row < rows; row++) {
        cursor = (start + row) * STRIDE;
        if scratch[scratch_first + SCORES + 4u * row + 3u] != 0.0 {
            state[first + MARK] = rows_arrived();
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
        if has(SCORE) { sums[{{s}}] += scratch[scratch_first + SCORES + 4u * row + {{s}}u]; }
        if has(CLOSE) {
            emit({{s}}u, sums[{{s}}]);
            sums[{{s}}] = 0.0;
        }
  #endfor
#endif
    }
    store_numbers();
}

// One workgroup finds the summed gradient's squared length.
fn measure_gradient(thread: u32) {
#if options.clip
    var sum = 0.0;
    for (var place = thread; place < PARAMETERS; place += THREADS) {
        sum = fma(weight(GRADIENT + place), weight(GRADIENT + place), sum);
    }
    part_squares[thread] = sum;
    workgroupBarrier();
    if thread == 0u {
        for (var other = 1u; other < THREADS; other++) {
            sum += part_squares[other];
        }
        scratch[scratch_first + SQUARES] = sum;
    }
#endif
}

fn update_parameters(worker: u32, workers: u32) {
    load_numbers();
    cursor = (start + rows - 1u) * STRIDE;
    tick();
    let rate = lr * schedule_factor(update_number());
    let scale = gradient_scale(scratch[scratch_first + SQUARES]);
    for (var place = worker; place < PARAMETERS; place += workers) {
#for field in fields if field.spread
        {{field.name}}[0] = weight({{field.slot}}u + place);
#endfor
        learn(rate, scale);
#for field in fields if field.spread
        state[first + {{field.slot}}u + place] = bitcast<u32>({{field.name}}[0]);
#endfor
    }
}

// One thread ends the pass.
fn close_pass(pass_index: u32) {
    if (pass_actions & APPLY) != 0u && is_running() {
        load_numbers();
        tick();
        store_numbers();
    }
    state[first + DONE] = (pass_index + 1u) % pass_count();
    if pass_index + 1u == pass_count() {
        atomicAdd(&report.finished, 1u);
    }
}
