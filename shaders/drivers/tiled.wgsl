// Large networks: each phase of a pass is a dispatch, and many workgroups share each product.
#from "math/matrix.wgsl" import accumulate, store_sums

@group(0) @binding(3) var<storage, read_write> scratch: array<f32>;

#include "drivers/network.wgsl"

// A workgroup's tile has this many rows and columns, and is summed a slice of the depth at a time.
const TILE = {{tile}}u;
const SLICE = 16u;
const ACROSS = TILE / 4u;

var<workgroup> lefts: array<f32, SLICE * TILE>;
var<workgroup> rights: array<f32, SLICE * TILE>;

#macro phase(name)
@compute @workgroup_size(THREADS)
fn {{name}}(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    enter(workgroup, workgroups);
    open_pass(state[first + DONE]);
#endmacro

#for name in products
{{phase(name)}}
    let shape = {{name}}_shape();
    let tiles = (shape.y + TILE - 1u) / TILE;
    let corner = vec2u(workgroup.x / tiles, workgroup.x % tiles) * TILE;
    if corner.x >= shape.x || !is_running() {
        return;
    }
    let down = thread / ACROSS + vec4u(0u, 1u, 2u, 3u) * ACROSS;
    let across = thread % ACROSS + vec4u(0u, 1u, 2u, 3u) * ACROSS;
    var sums = mat4x4f();
    for (var deep = 0u; deep < shape.z; deep += SLICE) {
        workgroupBarrier();
  #for part in range(16 * tile // threads)
        {
            let cell = {{part}}u * THREADS + thread;
            let k = deep + cell / TILE;
            let at = min(vec3u(corner + cell % TILE, k), shape - 1u);
            lefts[cell] = select(0.0, {{name}}_left(at.x, at.z), k < shape.z);
            rights[cell] = {{name}}_right(at.z, at.y);
        }
  #endfor
        workgroupBarrier();
        for (var k = 0u; k < SLICE; k++) {
            let left = vec4f({% for i in range(4) %}lefts[k * TILE + down[{{i}}]], {% endfor %});
            let right = vec4f({% for j in range(4) %}rights[k * TILE + across[{{j}}]], {% endfor %});
            {{accumulate()}}
        }
    }
    let ms = corner.x + down;
    let ns = corner.y + across;
{{store_sums(name)}}
}

#endfor
{{phase("score")}}
    rows *= u32(is_running());
    if thread < rows {
        assess_row(thread);
    }
    storageBarrier();
    if thread == 0u {
        tally_rows();
    }
}

{{phase("measure")}}
    measure_gradient(thread);
}

{{phase("update")}}
    if is_running() {
        update_parameters(workgroup.x * THREADS + thread, workgroups.x * THREADS);
    }
}

{{phase("close")}}
    let pass_index = state[first + DONE];
    storageBarrier();
    if thread == 0u {
        close_pass(pass_index);
    }
}
