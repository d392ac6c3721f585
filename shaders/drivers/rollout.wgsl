// Rollouts of one ensemble. Each step is three dispatches, and nothing returns to the host between.
// Slots are held less their centres, so that f32 keeps the digits of a state far from 0.

const THREADS = {{threads}}u;
const HELD = {{held}}u;
const ACTIONS = {{actions}}u;
const STATES = {{states}}u;
const OUTPUTS = {{network.outputs}}u;
const INPUTS = {{inputs}}u;
const FEATURES = {{network.layers[0].inputs}}u;
// A trajectory's record: its step, its slots, its features, then each head's outputs and variances.
const SLOTS = 1u;
const X = SLOTS + HELD + ACTIONS;
const HEAD_OUTPUTS = X + FEATURES;
const TAU = radians(360.0);

struct Job {
    first_trajectory: u32,
    horizon: u32,
    heads: u32,
    // Heads that take each step: all of them, or one.
    heads_per_step: u32,
    drawn: u32,
    seed: u32,
    record: u32,
    unused: u32,
    actions: array<f32>,
}

@group(0) @binding(0) var<storage, read> job: Job;
@group(0) @binding(1) var<storage, read_write> records: array<f32>;
@group(0) @binding(2) var<storage, read_write> paths: array<f32>;
// Tables, then each head's weights and noise.
@group(0) @binding(3) var<storage, read_write> model: array<f32>;

var<workgroup> values: array<f32, {{2 * widest}}>;

#include "math/random.wgsl"

#include "math/logistic.wgsl"

#include "math/unit.wgsl"

fn wrap(angle: f32) -> f32 {
    return angle - TAU * round(angle / TAU);
}

@compute @workgroup_size(THREADS)
fn encode(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let record = workgroup.x * job.record;
    let action = (workgroup.x * job.horizon + u32(records[record])) * ACTIONS;
    for (var a = thread; a < ACTIONS; a += THREADS) {
        records[record + SLOTS + HELD + a] = job.actions[action + a];
    }
    storageBarrier();
    for (var j = thread; j < INPUTS; j += THREADS) {
        // Its slot, its form, its shift and its factor.
        let entry = {{tables.inputs}}u + 4u * j;
        let slot = records[record + SLOTS + u32(model[entry])];
        let turned = select(cos(wrap(slot)), sin(wrap(slot)), model[entry + 1u] == 1.0);
        let value = select(turned, slot, model[entry + 1u] == 0.0);
        records[record + X + j] = (value - model[entry + 2u]) * model[entry + 3u];
    }
    storageBarrier();
    for (var term = thread; term < FEATURES - INPUTS - 1u; term += THREADS) {
#if cosines
        var turns = model[{{tables.terms}}u + term];
        for (var j = 0u; j < INPUTS; j++) {
            turns += model[{{tables.terms}}u + (j + 1u) * {{cosines}}u + term] * records[record + X + j];
        }
        let value = {{amplitude}} * cos(TAU * (turns - round(turns)));
#else
        // Each product lists its factors, and -1 for those that it lacks.
        var value = 1.0;
  #for factor in range(degree)
        let j{{factor}} = model[{{tables.terms + factor}}u + term * {{degree}}u];
        value *= select(records[record + X + u32(max(j{{factor}}, 0.0))], 1.0, j{{factor}} < 0.0);
  #endfor
#endif
        records[record + X + INPUTS + term] = value;
    }
    if thread == 0u {
        records[record + HEAD_OUTPUTS - 1u] = 1.0;
    }
}

@compute @workgroup_size(THREADS)
fn forward(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let record = workgroup.x * job.record;
    let trajectory = job.first_trajectory + workgroup.x;
    let single = select(trajectory, draw(draw(job.seed, trajectory), u32(records[record])), job.drawn != 0u);
    let head = select(workgroup.y, single % job.heads, job.heads_per_step == 1u);
    let weights = {{tables.heads}}u + head * ({{network.parameters}}u + OUTPUTS);
    let output = record + HEAD_OUTPUTS + workgroup.y * 2u * OUTPUTS;
#for layer in network.layers
  #set here = loop.index0 % 2 * widest
    for (var unit = thread; unit < {{layer.units}}u; unit += THREADS) {
        let column = weights + {{layer.first}}u + unit;
  #if loop.first
        var sum = 0.0;
        for (var k = 0u; k < FEATURES; k++) {
            sum = fma(records[record + X + k], model[column + k * {{layer.stride}}u], sum);
        }
  #else
        var sum = model[column + {{(layer.inputs - 1) * layer.stride}}u];
        for (var k = 0u; k < {{layer.inputs - 1}}u; k++) {
            sum = fma(values[{{widest - here}}u + k], model[column + k * {{layer.stride}}u], sum);
        }
  #endif
  #if not loop.last
        values[{{here}}u + unit] = activate(sum).x;
  #elif network.gaussian
        records[output + unit] = select(exp(log_variance(sum).x), sum, unit < OUTPUTS);
  #else
        records[output + unit] = sum;
        records[output + OUTPUTS + unit] = model[weights + {{network.parameters}}u + unit];
  #endif
    }
    workgroupBarrier();
#endfor
}

@compute @workgroup_size(THREADS)
fn advance(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let record = workgroup.x * job.record;
    let step = u32(records[record]);
    storageBarrier();
    if thread == 0u {
        records[record] += 1.0;
        for (var slot = HELD - 1u; slot >= STATES; slot--) {
            records[record + SLOTS + slot] = records[record + SLOTS + u32(model[{{tables.carried}}u + slot - STATES])];
        }
    }
    storageBarrier();
    for (var o = thread; o < OUTPUTS; o += THREADS) {
        var mean = 0.0;
        var variances = vec2f();
        for (var seen = 0u; seen < job.heads_per_step; seen++) {
            let output = record + HEAD_OUTPUTS + seen * 2u * OUTPUTS + o;
            let offset = records[output] - mean;
            let share = 1.0 / f32(seen + 1u);
            mean += offset * share;
            variances += vec2f(offset * offset * (1.0 - share), records[output + OUTPUTS]);
        }
        // The host scales the variances, whose units might not fit f32.
        variances /= f32(job.heads_per_step);
        var value = fma(mean, model[{{tables.outputs}}u + 2u * o + 1u], model[{{tables.outputs}}u + 2u * o]);
        if o < STATES {
            value += records[record + SLOTS + o];
            records[record + SLOTS + o] = value;
        }
        let path = (workgroup.x * job.horizon + step) * 3u * OUTPUTS + o;
        paths[path] = value;
        paths[path + OUTPUTS] = variances.x;
        paths[path + 2u * OUTPUTS] = variances.y;
    }
}
