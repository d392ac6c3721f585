// A workgroup takes one small network up to its next update, with its rows in workgroup memory.
// The dispatch ends there, since only a later one is sure to see every thread's new weights.
#from "math/matrix.wgsl" import accumulate, store_sums

var<workgroup> scratch: array<f32, {{scratch.words}}>;

#include "drivers/network.wgsl"

fn row_score(word: u32) -> f32 { return scratch[SCORES + word]; }

#for name in products
fn {{name}}(thread: u32) {
    let shape = {{name}}_shape(row_count);
    let tiles = (shape.xy + 3u) / 4u;
    for (var tile = thread; tile < tiles.x * tiles.y; tile += THREADS) {
        // Neighbouring threads take neighbouring columns, so that their loads coalesce.
        let ms = tile / tiles.y + vec4u(0u, 1u, 2u, 3u) * tiles.x;
        let ns = tile % tiles.y + vec4u(0u, 1u, 2u, 3u) * tiles.y;
        let m = min(ms, vec4u(shape.x - 1u));
        let n = min(ns, vec4u(shape.y - 1u));
        var sums = mat4x4f();
        for (var k = 0u; k < shape.z; k++) {
            let left = vec4f({% for i in range(4) %}{{name}}_left(m[{{i}}], k), {% endfor %});
            let right = vec4f({% for j in range(4) %}{{name}}_right(k, n[{{j}}]), {% endfor %});
            {{accumulate()}}
        }
{{store_sums(name)}}
    }
}

#endfor
#macro tiles(layer)
{{((layer.inputs + 3) // 4) * ((layer.units + 3) // 4)}}u{{""-}}
#endmacro
fn rounds(tiles: u32) -> u32 { return (tiles + THREADS - 1u) / THREADS; }
fn turns() -> u32 { return 16u * (0u{% for layer in network.layers %} + rounds({{tiles(layer)}}){% endfor %}); }

// In turn, each parameter whose gradient this thread sums and so may read, or else PARAMETERS.
fn summed_parameter(thread: u32, turn: u32) -> u32 {
    var tile = turn / 16u * THREADS + thread;
    var place = PARAMETERS;
#for layer in network.layers
    {
        let shape = gradient{{loop.index0}}_shape(0u).xy;
        let tiles = (shape + 3u) / 4u;
        let k = tile / tiles.y + turn / 4u % 4u * tiles.x;
        let column = tile % tiles.y + turn % 4u * tiles.y;
        if tile < {{tiles(layer)}} && k < shape.x && column < shape.y {
            place = parameter{{loop.index0}}(k, column);
        }
        // It wraps round for a turn that is an earlier layer's.
        tile -= rounds({{tiles(layer)}}) * THREADS;
    }
#endfor
    return place;
}

@compute @workgroup_size(THREADS)
fn train(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    enter(workgroup, workgroups, thread);
    let done = finished_passes();
    var running = is_running();
    var applied = false;
    for (var index = done; !applied && index < min(done + {{passes_per_dispatch}}u, pass_count()); index++) {
        let actions = open_pass(index).actions;
        applied = (actions & APPLY) != 0u;
        if running {
#for name in products if name is startingwith "forward"
            {{name}}(thread);
            workgroupBarrier();
#endfor
            if thread < row_count {
                assess_row(thread);
            }
            workgroupBarrier();
            if thread == 0u {
                tally_rows();
            }
            running = is_running();
        }
        if running && (actions & LEARN) != 0u {
#for name in products if name is startingwith "backward"
            {{name}}(thread);
            workgroupBarrier();
#endfor
#for name in products if name is startingwith "gradient"
            {{name}}(thread);
#endfor
        }
        if running && applied {
#if options.clip
            var squares = 0.0;
            for (var turn = 0u; turn < turns(); turn++) {
                let place = summed_parameter(thread, turn);
                if place < PARAMETERS {
                    squares = fma(weight(GRADIENT + place), weight(GRADIENT + place), squares);
                }
            }
            total_squares(thread, squares);
            workgroupBarrier();
#endif
            // Every thread must finish its loads before any thread stores.
            storageBarrier();
            let step = open_update();
            for (var turn = 0u; turn < turns(); turn++) {
                let place = summed_parameter(thread, turn);
                if place < PARAMETERS {
                    update_parameter(place, step);
                }
            }
        }
        workgroupBarrier();
        if thread == 0u {
            close_pass(index);
        }
    }
    leave(thread);
}
