// The time loop: a team of threads plays a tape of steps to one learner.
#from "math/linear.wgsl" import dot
#if team.shuffled > 1

// Teams in one subgroup may branch apart, as when one diverges. A team's threads never do, and a
// shuffle reads only from the thread's team. The compiler's check covers whole subgroups alone.
diagnostic(off, subgroup_uniformity);
#endif

const FEATURES = {{features}}u;
const WORKGROUP = {{team.workgroup}}u;
const ONWARD = false;
const AGAIN = true;

var<private> x: array<f32, {{owned|length}}>;
var<private> predictions: array<f32, {{outputs|length}}>;
var<private> slopes: array<f32, {{outputs|length}}>;
var<private> learner: u32;
var<private> learners: u32;

#include "drivers/report.wgsl"

#include "math/thread_team.wgsl"

#include "drivers/step.wgsl"

#if stage
// A staged step has its header, its targets and units, and then each array over the features. A
// vector of those has four of one thread's entries, and is 0 past the last feature.
const ARRAYS = {{stage.arrays}}u;
const ARRAY_VECTORS = {{stage.array_vectors}}u;

fn stage_word(step: u32, vector: u32, i: u32) -> u32 {
    var place = 4u * vector + i + select(0u, FEATURES, 4u * vector >= {{step.x}}u);
    var is_present = place < {{step.variance_caps}}u;
    if vector >= ARRAYS {
        let within = (vector - ARRAYS) % ARRAY_VECTORS;
        let j = (within / TEAM * 4u + i) * TEAM + within % TEAM;
        place = j + select({{step.x}}u, {{step.variance_caps}}u, vector >= ARRAYS + ARRAY_VECTORS);
        is_present = j < FEATURES;
    }
    return select(0u, tape.words[step * STRIDE + select(0u, place, is_present)], is_present);
}

// The thread's kth entry of the first or the second array over the features.
fn owned_entry(is_second: bool, k: u32) -> f32 {
    let vector = staged[cursor + ARRAYS + u32(is_second) * ARRAY_VECTORS + k / 4u * TEAM + lane];
    return bitcast<f32>(vector[k % 4u]);
}
#else
// The thread's kth entry of the first or the second array over the features; 0 past the last feature.
fn owned_entry(is_second: bool, k: u32) -> f32 {
    let first = select({{step.x}}u, {{step.variance_caps}}u, is_second);
    if (k + 1u) * TEAM <= FEATURES {
        return number(first + feature(k));
    }
    return select(0.0, number(first + min(feature(k), FEATURES - 1u)), feature(k) < FEATURES);
}
#endif

fn variance_cap(k: u32) -> f32 { return owned_entry(true, k); }

#include "drivers/state.wgsl"

#include "learners/ensemble_head.wgsl"

#include "math/logistic.wgsl"

#include "math/loss.wgsl"

#include "learners/" ~ family ~ ".wgsl"

// Returns whether every prediction is within the limit. The test is on the bits, since a
// compiler may assume that a float is never NaN or infinite.
fn predict() -> bool {
#for k in owned
    x[{{k}}] = owned_entry(false, {{k}}u);
#endfor
    var size = 0u;
#for o in outputs
    let prediction{{o}} = {{dot("weights", "x", o * owned|length)}};
    predictions[{{o}}] = prediction{{o}};
    size = max(size, bitcast<u32>(prediction{{o}}) & 0x7fffffffu);
#endfor
    return size < {{limit_bits}}u;
}

fn score() {
    let scores = assess();
#if emits
    if has(CLOSE) && lane == 0u {
  #for o in outputs
        emit({{o}}u, predictions[{{o}}]);
        emit({{o + outputs|length}}u, noise_mean[{{o}}]);
  #endfor
    }
    if has(LEARN) {
        track_noise();
    }
#else
    if has(SCORE) {
  #for s in scores
        sums[{{s}}] = fma(scores[{{s}}], shared_weight(), sums[{{s}}]);
  #endfor
    }
    if has(CLOSE) {
  #for s in scores
        if lane == 0u {
            emit({{s}}u, sums[{{s}}]);
        }
        sums[{{s}}] = 0.0;
  #endfor
    }
#endif
}

@compute @workgroup_size(WORKGROUP)
fn sweep(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
#if team.shuffled > 1
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) subgroup_size: u32,
    @builtin(subgroup_invocation_id) in_subgroup: u32,
) {
    let thread = subgroup * subgroup_size + in_subgroup;
    leader = in_subgroup & ~(SHUFFLED - 1u);
#else
    @builtin(local_invocation_index) thread: u32,
) {
#endif
#if team.size > 1
    lane = thread % TEAM;
#endif
    learner = workgroup.x * (WORKGROUP / TEAM) + thread / TEAM;
    learners = workgroups.x * (WORKGROUP / TEAM);
    let first = place(learner);
    var mark = team_uniform(state[first + MARK * TILE]);
    let earlier = team_uniform(state[first + DONE * TILE]);
    load_state(first);
#if team.size > team.shuffled
    // Every thread must finish its loads before any thread stores.
    storageBarrier();
#endif

#if max_passes > 1
    // The rule may go back over a batch, so each learner resumes where it stopped.
    var at = earlier - tape.earlier;
    for (var spent = 0u; spent < tape.step_limit && at < tape.steps && mark == 0u; spent++) {
        cursor = at * STRIDE;
        if !predict() {
            mark = team_uniform(rows_arrived());
            break;
        }
        score();
        at++;
        if team_agrees(has(LEARN | APPLY)) && learn() == AGAIN {
            at -= team_uniform(batch_rows());
        }
    }
    let done = tape.earlier + at;
#else
    var done = earlier;
  #if stage
    for (var start = 0u; start < tape.steps; start += STAGE) {
        let steps = min(STAGE, tape.steps - start);
        workgroupBarrier();
        for (var at = thread; at < steps * STEP_VECTORS; at += WORKGROUP) {
            staged[at] = vec4u({% for i in range(4) %}stage_word(start + at / STEP_VECTORS, at % STEP_VECTORS, {{i}}u), {% endfor %});
        }
        workgroupBarrier();
  #else
    {
        let steps = tape.steps;
  #endif
        for (var at = 0u; at < steps && mark == 0u; at++) {
            cursor = at * {{"STEP_VECTORS" if stage else "STRIDE"}};
            if !predict() {
                mark = team_uniform(rows_arrived());
                break;
            }
            score();
            if team_agrees(has(LEARN | APPLY)) {
                learn();
            }
            done++;
        }
    }
#endif

    // The limit is never 0. Without it the compiler would keep every address that it loaded
    // from in a register, all through the loop.
    store_state(first * min(tape.step_limit, 1u));
    if lane == 0u {
        state[first + MARK * TILE] = mark;
        state[first + DONE * TILE] = done;
#if team.shuffled > 1
        // The host then reports a failure, and not the wrong sums of a team that was cut in two.
        if subgroup_size < SHUFFLED {
            return;
        }
#endif
        if mark != 0u || done == tape.earlier + tape.steps {
            atomicAdd(&report.finished, 1u);
        }
    }
}
