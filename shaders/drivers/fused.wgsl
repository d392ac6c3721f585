// A workgroup takes one small network up to its next update, with its rows in workgroup memory.
// The dispatch ends there, since only a later one is sure to see every thread's new weights.
#from "math/matrix.wgsl" import accumulate, store_sums

var<workgroup> scratch: array<f32, {{scratch.words}}>;

#include "drivers/network.wgsl"

fn row_score(word: u32) -> f32 { return scratch[SCORES + word]; }

#for name in products
fn {{name}}(thread: u32, rows: u32) {
    let shape = {{name}}_shape(rows);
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
// A parameter always falls to the same thread, so its gradient may go through storage.
fn gradients(thread: u32, rows: u32) {
#for name in products if name is startingwith "gradient"
    {{name}}(thread, rows);
#endfor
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
            {{name}}(thread, row_count);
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
            {{name}}(thread, row_count);
            workgroupBarrier();
#endfor
            // Every thread must finish its loads before any thread stores.
            storageBarrier();
#if options.clip
            own_squares = 0.0;
            gradients(thread, row_count);
            if applied {
                total_squares(thread, own_squares);
                workgroupBarrier();
                open_update();
                gradients(thread, 0u);
            }
#else
            if applied {
                open_update();
            }
            gradients(thread, row_count);
#endif
        }
        workgroupBarrier();
        if thread == 0u {
            close_pass(index);
        }
    }
    leave(thread);
}
