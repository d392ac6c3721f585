// A workgroup takes one small network through many passes, with its rows in workgroup memory.
#from "math/matrix.wgsl" import accumulate, store_sums

var<workgroup> scratch: array<f32, {{scratch.words}}>;

#include "drivers/network.wgsl"

#for name in products
fn {{name}}(thread: u32) {
    let shape = {{name}}_shape();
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
fn sync() {
    storageBarrier();
    workgroupBarrier();
}

@compute @workgroup_size(THREADS)
fn train(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    enter(workgroup, workgroups);
    let done = state[first + DONE];
    for (var pass_index = done; pass_index < min(done + {{passes_per_dispatch}}u, pass_count()); pass_index++) {
        open_pass(pass_index);
        rows *= u32(is_running());
#for name in products if name is startingwith "forward"
        {{name}}(thread);
        sync();
#endfor
        if thread < rows {
            assess_row(thread);
        }
        sync();
        if thread == 0u {
            tally_rows();
        }
        sync();
        if (pass_actions & LEARN) != 0u && is_running() {
#for name in products if name is not startingwith "forward"
            {{name}}(thread);
            sync();
#endfor
        }
        if (pass_actions & APPLY) != 0u && is_running() {
            measure_gradient(thread);
            sync();
            update_parameters(thread, THREADS);
        }
        sync();
        if thread == 0u {
            close_pass(pass_index);
        }
        sync();
    }
}
