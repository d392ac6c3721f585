// Rollouts of one ensemble. Each phase of a step is a dispatch, and nothing returns to the host
// between them. No thread reads storage that another writes in the same dispatch.
// Slots are held less their centres, so that f32 keeps the digits of a state far from 0.

const THREADS = {{threads}}u;
// Trajectories that go through a head together, so that each weight is loaded once for all of them.
const ROWS = {{rows}}u;
const HELD = {{held}}u;
const ACTIONS = {{actions}}u;
const STATES = {{states}}u;
const OUTPUTS = {{network.outputs}}u;
const INPUTS = {{inputs}}u;
const FEATURES = {{network.layers[0].inputs}}u;
const TERMS = FEATURES - INPUTS - 1u;
// Before the records: the number of the next step, and that of the step at hand.
const NEXT_STEP = 0u;
const STEP = 1u;
// A trajectory's record: its slots at even steps and at odd ones, its features, then each head's
// outputs and variances.
const X = 2u * HELD;
const HEAD_OUTPUTS = X + FEATURES;
const TAU = radians(360.0);
const ABSENT = 0xffffffffu;

struct Job {
    trajectories: u32,
    horizon: u32,
    // All of the heads, or one.
    heads_per_step: u32,
    record_words: u32,
    // Where the picks and the draws begin among the words, or ABSENT.
    picks: u32,
    draws: u32,
    // Where the tiles begin among the words, and how many words further on each step's are.
    tiles: u32,
    tile_words_per_step: u32,
    // Each trajectory's actions, the head that is picked for each step, a standard normal draw for
    // each output of each step, then the tiles: each a first head and ROWS trajectories.
    words: array<u32>,
}

@group(0) @binding(0) var<storage, read> job: Job;
@group(0) @binding(1) var<storage, read_write> records: array<f32>;
@group(0) @binding(2) var<storage, read_write> paths: array<f32>;
// Tables, then each head's weights and noise.
@group(0) @binding(3) var<storage, read_write> model: array<f32>;

// The activations of even layers and of odd ones: unit by unit, then row by row.
var<workgroup> values: array<f32, {{2 * widest * rows}}>;

#include "math/logistic.wgsl"

#include "math/activation_and_output.wgsl"

fn wrap(angle: f32) -> f32 {
    return angle - TAU * round(angle / TAU);
}

fn record_of(trajectory: u32) -> u32 {
    return 2u + trajectory * job.record_words;
}

// The state, its history, and then the action.
fn slot_value(trajectory: u32, step: u32, slot: u32) -> f32 {
    if slot < HELD {
        return records[record_of(trajectory) + step % 2u * HELD + slot];
    }
    return bitcast<f32>(job.words[(trajectory * job.horizon + step) * ACTIONS + slot - HELD]);
}

{# An entry point with `count` threads for each trajectory, numbered by `item`. #}
#macro phase(name, count)
@compute @workgroup_size(THREADS)
fn {{name}}(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = workgroup.x * THREADS + thread;
    let trajectory = index / ({{count}});
    let item = index % ({{count}});
    let record = record_of(trajectory);
    if trajectory >= job.trajectories {
        return;
    }
#endmacro

{{phase("encode", "INPUTS")}}
    if index == 0u {
        records[STEP] = records[NEXT_STEP];
    }
    // The input's slot, its form, its shift and its factor.
    let entry = {{tables.inputs}}u + 4u * item;
    let slot = slot_value(trajectory, u32(records[NEXT_STEP]), u32(model[entry]));
    // Forms are the slot itself, its sine, its cosine, and then whether it is each choice.
    let form = model[entry + 1u];
    let turned = select(cos(wrap(slot)), sin(wrap(slot)), form == 1.0);
    let value = select(select(turned, slot, form == 0.0), f32(slot == form - 3.0), form >= 3.0);
    records[record + X + item] = (value - model[entry + 2u]) * model[entry + 3u];
}

#if cosines or degree
{{phase("expand", "TERMS")}}
  #if cosines
    var turns = model[{{tables.terms}}u + item];
    for (var j = 0u; j < INPUTS; j++) {
        turns += model[{{tables.terms}}u + (j + 1u) * {{cosines}}u + item] * records[record + X + j];
    }
    let value = {{amplitude}} * cos(TAU * (turns - round(turns)));
  #else
    // Each product lists its factors, and -1 for those that it lacks.
    var value = 1.0;
    #for factor in range(degree)
    let j{{factor}} = model[{{tables.terms + factor}}u + item * {{degree}}u];
    value *= select(records[record + X + u32(max(j{{factor}}, 0.0))], 1.0, j{{factor}} < 0.0);
    #endfor
  #endif
    records[record + X + INPUTS + item] = value;
}

#endif
// A workgroup takes one tile of trajectories through one head, with a thread for each unit.
@compute @workgroup_size(THREADS)
fn forward(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = job.tiles + u32(records[STEP]) * job.tile_words_per_step + workgroup.x * (1u + ROWS);
    let weights = {{tables.heads}}u + (job.words[tile] + workgroup.y) * ({{network.parameters}}u + OUTPUTS);
    let outputs = HEAD_OUTPUTS + workgroup.y * 2u * OUTPUTS;
#for row in range(rows)
    let record{{row}} = record_of(job.words[tile + {{1 + row}}u]);
#endfor
#for layer in network.layers
  #set first, last = loop.first, loop.last
  #set here = loop.index0 % 2 * widest
    for (var unit = thread; unit < {{layer.units}}u; unit += THREADS) {
        let column = weights + {{layer.first}}u + unit;
        let bias = model[column + {{(layer.inputs - 1) * layer.stride}}u];
  #for row in range(rows)
        var sum{{row}} = bias;
  #endfor
        for (var k = 0u; k < {{layer.inputs - 1}}u; k++) {
            let weight = model[column + k * {{layer.stride}}u];
  #for row in range(rows)
    #set input = "records[record%d + X + k]"|format(row) if first else "values[(%du + k) * ROWS + %du]"|format(widest - here, row)
            sum{{row}} = fma({{input}}, weight, sum{{row}});
  #endfor
        }
  #for row in range(rows)
    #if not last
        values[({{here}}u + unit) * ROWS + {{row}}u] = activate(sum{{row}}).x;
    #elif network.gaussian
        records[record{{row}} + outputs + unit] = select(exp(log_variance(sum{{row}}).x), sum{{row}}, unit < OUTPUTS);
    #else
        records[record{{row}} + outputs + unit] = sum{{row}};
        records[record{{row}} + outputs + OUTPUTS + unit] = model[weights + {{network.parameters}}u + unit];
    #endif
  #endfor
    }
  #if not last
    workgroupBarrier();
  #endif
#endfor
}

// A thread for each output, and then one for each slot of history.
{{phase("advance", "OUTPUTS + HELD - STATES")}}
    let step = u32(records[STEP]);
    let next_slots = record + (step + 1u) % 2u * HELD;
    if index == 0u {
        records[NEXT_STEP] = f32(step + 1u);
    }
    if item >= OUTPUTS {
        let source = u32(model[{{tables.carried}}u + item - OUTPUTS]);
        records[next_slots + STATES + item - OUTPUTS] = slot_value(trajectory, step, source);
        return;
    }
    var mean = 0.0;
    var variances = vec2f();
    for (var seen = 0u; seen < job.heads_per_step; seen++) {
        let output = record + HEAD_OUTPUTS + seen * 2u * OUTPUTS + item;
        let offset = records[output] - mean;
        let share = 1.0 / f32(seen + 1u);
        mean += offset * share;
        variances += vec2f(offset * offset * (1.0 - share), records[output + OUTPUTS]);
    }
    // The host scales the variances, whose units might not fit f32.
    variances /= f32(job.heads_per_step);
    // The mean stands for all heads, so its noise has their disagreement too.
    var between = variances.x;
    let place = trajectory * job.horizon + step;
    if job.picks != ABSENT {
        let output = record + HEAD_OUTPUTS + job.words[job.picks + place] * 2u * OUTPUTS + item;
        mean = records[output];
        variances.y = records[output + OUTPUTS];
        between = 0.0;
    }
    // The output's shift, its spread, and the factor that calibrates its noise.
    let entry = {{tables.outputs}}u + 3u * item;
    variances.y *= model[entry + 2u];
    if job.draws != ABSENT {
        mean += bitcast<f32>(job.words[job.draws + place * OUTPUTS + item]) * sqrt(between + variances.y);
    }
    var value = fma(mean, model[entry + 1u], model[entry]);
    if item < STATES {
        value += slot_value(trajectory, step, item);
        records[next_slots + item] = value;
    }
    let path = place * 3u * OUTPUTS + item;
    paths[path] = value;
    paths[path + OUTPUTS] = variances.x;
    paths[path + 2u * OUTPUTS] = variances.y;
}
