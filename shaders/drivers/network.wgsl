// The phases in which a network takes one pass of steps. The host lists the passes after the tape's
// steps, and `fused.wgsl` or `tiled.wgsl` puts the phases in order.
// Within a dispatch, threads hand each other values only through workgroup memory. wgpu does not
// mark buffers coherent, so on AMD a barrier does not show one thread another's storage write.

const THREADS = {{threads}}u;
// The rows that one workgroup takes through the layers, and how many quads they make.
const ROWS = {{workgroup_rows}}u;
const QUADS = ROWS / 4u;
// A learner's state, in vectors, and the first after the fields that have a value for each parameter.
const VECTORS = {{tiling.slots // 4}}u;
#set first_number = (fields|rejectattr("spread")|first).slot
const NUMBERS = {{first_number // 4}}u;
// Among the numbers: 0 or the row of its divergence, and the passes of this tape that it has finished.
const MARK = {{field_slots - first_number}}u;
const DONE = MARK + 1u;
const GRADIENT = {{(fields|selectattr("name", "eq", "gradient_sum")|first).slot // 4}}u;
// A row's status.
const NOTHING_TO_TALLY = 0.0;
const TO_TALLY = 1.0;
const DIVERGED = 2.0;

@group(0) @binding(1) var<storage, read_write> state: array<vec4u>;
// The learner's slots from NUMBERS on, between `enter` and `leave`.
var<workgroup> numbers: array<u32, 4u * (VECTORS - NUMBERS)>;

// A field with a number for each parameter holds only that of the parameter at hand.
#for field in fields
var<private> {{field.name}}: {{"array<f32, %d>"|format(1 if field.spread else field.length) if field.array else "f32"}};
#endfor
var<private> predictions: array<f32, {{outputs|length}}>;
var<private> slopes: array<f32, {{outputs|length}}>;
var<private> learner: u32;
var<private> learners: u32;
// Where this learner's state begins.
var<private> first: u32;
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
    {{cell(field, index)}} = bitcast<f32>(numbers[{{field.slot + index - first_number}}u]);
  #endfor
#endfor
}

fn store_numbers() {
#for field in fields if not field.spread and not field.constant
  #for index in range(field.length)
    numbers[{{field.slot + index - first_number}}u] = bitcast<u32>({{cell(field, index)}});
  #endfor
#endfor
}

fn enter(workgroup: vec3u, workgroups: vec3u) {
    learner = workgroup.y;
    learners = workgroups.y;
    first = learner * VECTORS;
}

fn set_numbers(vector: u32, words: vec4u) {
#for i in range(4)
    numbers[4u * vector + {{i}}u] = words[{{i}}];
#endfor
}

fn get_numbers(vector: u32) -> vec4u {
    return vec4u({% for i in range(4) %}numbers[4u * vector + {{i}}u], {% endfor %});
}

fn fetch_numbers(thread: u32) {
    for (var vector = thread; vector < VECTORS - NUMBERS; vector += THREADS) {
        set_numbers(vector, state[first + NUMBERS + vector]);
    }
}

fn leave(thread: u32) {
    workgroupBarrier();
    for (var vector = thread; vector < VECTORS - NUMBERS; vector += THREADS) {
        state[first + NUMBERS + vector] = get_numbers(vector);
    }
}

fn as_floats(words: vec4u) -> vec4f { return vec4f({% for i in range(4) %}bitcast<f32>(words[{{i}}]), {% endfor %}); }
fn as_words(floats: vec4f) -> vec4u { return vec4u({% for i in range(4) %}bitcast<u32>(floats[{{i}}]), {% endfor %}); }
fn sum_of_squares(v: vec4f) -> f32 { return v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w; }
fn parameters(place: u32) -> vec4f { return as_floats(state[first + place]); }

// One feature in a quad of the pass's rows. Those past its end repeat the last, and get no deltas.
fn features(block: u32, j: u32, quad: u32) -> vec4f {
    let rows = min(4u * quad + vec4u(0u, 1u, 2u, 3u), vec4u(row_count - 1u));
    let at = (start + rows) * STRIDE + {{step.x}}u + min(4u * block + j, {{features - 1}}u);
    return as_floats(vec4u({% for i in range(4) %}tape.words[at[{{i}}]], {% endfor %}));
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
#set output_blocks = range(layers[last].blocks)
// Scores one row, and replaces its outputs by the loss's derivatives. Returns its three scores and
// its status. The last layer's tiles are transposed for this, so that a row has whole vectors.
fn assess_row(row: u32) -> vec4f {
    load_numbers();
    let is_present = row < row_count;
    cursor = (start + min(row, row_count - 1u)) * STRIDE;
    let row_weight = select(0.0, row_weight(), has(LEARN) && is_present);
    let unseen = (pass_actions & LEARN) != 0u && row_weight == 0.0;
    var size = 0u;
#for block in output_blocks
    let outputs{{block}} = select(delta{{last}}({{block}}u, row % 4u, row / 4u), vec4f(), unseen);
    var deltas{{block}} = vec4f();
#endfor
#for unit in range(network.layers[last].units)
    let z{{unit}} = outputs{{unit // 4}}[{{unit % 4}}];
    size = max(size, bitcast<u32>(z{{unit}}) & 0x7fffffffu);
#endfor
#for o in outputs
    predictions[{{o}}] = z{{o}};
#endfor
    let scores = assess() * shared_weight();
#for o in outputs
  #set raw = o + outputs|length
  #if network.gaussian
    let both{{o}} = gaussian_slopes(slopes[{{o}}], z{{raw}}) * row_weight;
    deltas{{o // 4}}[{{o % 4}}] = both{{o}}.x;
    deltas{{raw // 4}}[{{raw % 4}}] = both{{o}}.y;
  #else
    deltas{{o // 4}}[{{o % 4}}] = slopes[{{o}}] * row_weight;
  #endif
#endfor
#for block in output_blocks
    set_output({{block}}u, row % 4u, row / 4u, deltas{{block}});
#endfor
#if emits
    if has(CLOSE) && is_present {
  #for o in outputs
    #set raw = o + outputs|length
        emit({{o}}u, z{{o}});
        emit({{raw}}u, {{"exp(log_variance(z%d).x)"|format(raw) if network.gaussian else "noise_mean[%d]"|format(o)}});
  #endfor
    }
#endif
    let counts = has({{"LEARN" if tracks_noise else "0u" if emits else "SCORE | CLOSE"}});
    let status = select(select(NOTHING_TO_TALLY, TO_TALLY, counts), DIVERGED, size >= {{limit_bits}}u);
    return vec4f(scores.x, scores.y, scores.z, status);
}

// Each row's scores and status.
var<workgroup> row_scores: array<vec4f, {{pass_rows}}>;

// One thread takes the rows in order, so that no sum depends on where passes were cut.
fn tally_rows() {
    // Most passes that learn have nothing to tally, and these loads do not wait for each other.
    var status = NOTHING_TO_TALLY;
    for (var row = 0u; row < row_count; row++) {
        status = max(status, row_scores[row].w);
    }
    if status == NOTHING_TO_TALLY {
        return;
    }
    load_numbers();
    for (var row = 0u; row < row_count; row++) {
        cursor = (start + row) * STRIDE;
        let scores = row_scores[row];
        if scores.w == NOTHING_TO_TALLY {
            continue;
        }
        if scores.w == DIVERGED {
            numbers[MARK] = rows_arrived();
            break;
        }
#if tracks_noise
        if has(LEARN) && row_weight() > 0.0 {
  #for o in outputs
            slopes[{{o}}] = stored({{layers[last].deltas + o // 4}}u, {{o % 4}}u, row / 4u)[row % 4u] / row_weight();
  #endfor
            track_noise();
        }
#endif
#if not emits
  #for s in scores
        if has(SCORE) { sums[{{s}}] += scores[{{s}}]; }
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
// The squares of the summed gradient, given this thread's share of them. It is a barrier.
fn total_squares(thread: u32, share: f32) -> f32 {
    part_squares[thread] = share;
    workgroupBarrier();
    var sum = 0.0;
    for (var other = 0u; other < THREADS; other++) {
        sum += part_squares[other];
    }
    return sum;
}
#endif

// Whether `add_gradient` also updates its parameters, and with what.
var<private> updating: bool;
var<private> update_rate: f32;
var<private> update_scale: f32;
// Whether the stored gradient may be other than 0. Most batches are one pass, and never touch it.
var<private> has_earlier_gradient: bool;
// Of the summed gradients that this thread has added to.
var<private> own_squares: f32;

fn open_gradients() {
    cursor = start * STRIDE;
    has_earlier_gradient = batch_rows() > 1u || !has(LEARN);
    updating = false;
    own_squares = 0.0;
}

// `squares` are those of the summed gradient, if it is clipped.
fn open_update(squares: f32) {
    load_numbers();
    cursor = (start + row_count - 1u) * STRIDE;
    tick();
    updating = true;
    update_rate = lr * schedule_factor(update_number());
    update_scale = gradient_scale(squares);
}

#set spread = fields|selectattr("spread")|list
// Adds the gradient over the first `quads` of the pass to one tile. A tile always falls to the same
// thread of a dispatch, so its numbers may go through storage.
fn add_gradient(number: u32, quads: u32) {
    let tile = weight_tile(number);
    let sums = gradient(tile, quads);
    // All loads come before any store, or each would wait for the store before it.
#for i in range(4)
    let place{{i}} = tile.place + min({{i}}u, tile.rows - 1u) * tile.stride;
  #for field in spread
    var {{field.name}}_of{{i}} = {{"sums[%d]"|format(i) if field.name == "gradient_sum" else "vec4f()"}};
  #endfor
#endfor
#for field in spread
    if {{"has_earlier_gradient" if field.name == "gradient_sum" else "updating"}} {
  #for i in range(4)
        {{field.name}}_of{{i}} {{"+=" if field.name == "gradient_sum" else "="}} parameters({{field.slot // 4}}u + place{{i}});
  #endfor
    }
#endfor
#for i in range(4)
    if {{i}}u < tile.rows {
        own_squares += sum_of_squares(gradient_sum_of{{i}});
        if updating {
  #for unit in range(4)
    #for field in spread
            {{field.name}}[0] = {{field.name}}_of{{i}}[{{unit}}];
    #endfor
            learn(update_rate, update_scale);
    #for field in spread
            {{field.name}}_of{{i}}[{{unit}}] = {{field.name}}[0];
    #endfor
  #endfor
  #for field in spread if field.name != "gradient_sum"
            state[first + {{field.slot // 4}}u + place{{i}}] = as_words({{field.name}}_of{{i}});
  #endfor
  #if fused
            copied_weights[tile.copy_place + {{i}}u * tile.copy_stride] = weights_of{{i}};
  #endif
        }
        if has_earlier_gradient || !updating {
            state[first + GRADIENT + place{{i}}] = as_words(gradient_sum_of{{i}});
        }
    }
#endfor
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
