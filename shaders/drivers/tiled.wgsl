// Large networks: each phase of a pass is a dispatch, and many workgroups share each product.
#from "math/matrix.wgsl" import accumulate, store_sums

@group(0) @binding(3) var<storage, read_write> scratch: array<f32>;

#include "drivers/network.wgsl"

// A workgroup's tile has this many rows and columns, and is summed a slice of the depth at a time.
const TILE = {{tile}}u;
const SLICE = 16u;
const ACROSS = TILE / 4u;
// The padding spreads a column's cells over the banks, and keeps rows aligned for 128-bit loads.
const PITCH = TILE + 4u;

var<workgroup> lefts: array<f32, SLICE * PITCH>;
var<workgroup> rights: array<f32, SLICE * PITCH>;

// Where an operand's cell is in the tile and in the slice. Neighbouring threads take cells that
// are neighbours in memory, so that their loads coalesce.
fn along_depth(cell: u32) -> vec2u { return vec2u(cell / SLICE, cell % SLICE); }
fn across_depth(cell: u32) -> vec2u { return vec2u(cell % TILE, cell / TILE); }

#for name in products
fn {{name}}_tile(tile: u32, rows: u32, thread: u32) {
    let shape = {{name}}_shape(rows);
    let tiles = (shape.y + TILE - 1u) / TILE;
    let corner = vec2u(tile / tiles, tile % tiles) * TILE;
    if corner.x >= shape.x {
        return;
    }
    let down = thread / ACROSS * 4u;
    let across = thread % ACROSS * 4u;
    var sums = mat4x4f();
    // The limit is never 0. It hides the depth, or a compiler unrolls a shallow product and spills.
    let depth = shape.z * min(tape.step_limit, 1u);
    // Each slice is fetched while the one before it is summed.
    for (var deep = 0u; deep < depth + SLICE; deep += SLICE) {
  #set parts = range(16 * tile // threads)
  #for p in parts
        let l{{p}} = {{"across" if name is startingwith "gradient" else "along"}}_depth({{p}}u * THREADS + thread);
        let r{{p}} = {{"along" if name is startingwith "backward" else "across"}}_depth({{p}}u * THREADS + thread);
        let left{{p}} = {{name}}_left(min(corner.x + l{{p}}.x, shape.x - 1u), min(deep + l{{p}}.y, shape.z - 1u));
        let right{{p}} = {{name}}_right(min(deep + r{{p}}.y, shape.z - 1u), min(corner.y + r{{p}}.x, shape.y - 1u));
  #endfor
        if deep > 0u && corner.x + down < shape.x {
            for (var k = 0u; k < SLICE; k++) {
                let left = vec4f({% for i in range(4) %}lefts[k * PITCH + down + {{i}}u], {% endfor %});
                let right = vec4f({% for j in range(4) %}rights[k * PITCH + across + {{j}}u], {% endfor %});
                {{accumulate()}}
            }
        }
        workgroupBarrier();
  #for p in parts
        lefts[l{{p}}.y * PITCH + l{{p}}.x] = select(0.0, left{{p}}, deep + l{{p}}.y < shape.z);
        rights[r{{p}}.y * PITCH + r{{p}}.x] = right{{p}};
  #endfor
        workgroupBarrier();
    }
    let ms = corner.x + down + vec4u(0u, 1u, 2u, 3u);
    let ns = corner.y + across + vec4u(0u, 1u, 2u, 3u);
{{store_sums(name)}}
}

#endfor
#macro phase(name, even_if_diverged=false)
@compute @workgroup_size(THREADS)
fn {{name}}(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    enter(workgroup, workgroups, thread);
    let index = finished_passes();
    let rows = open_pass(index).rows;
  #if not even_if_diverged
    if !is_running() {
        return;
    }
  #endif
#endmacro

#for name in products if name is not startingwith "gradient"
{{phase(name)}}
    {{name}}_tile(workgroup.x, rows, thread);
}

#endfor
// No layer's gradient waits for another's, so one dispatch has the tiles of all.
{{phase("gradients")}}
#if not options.clip
    if (pass_actions & APPLY) != 0u {
        open_update();
    }
#endif
    var tile = workgroup.x;
#for count in gradient_tiles
    if tile < {{count}}u {
        gradient{{loop.index0}}_tile(tile, rows, thread);
        return;
    }
    tile -= {{count}}u;
#endfor
}

{{phase("score")}}
    if thread < rows {
        assess_row(thread);
    }
}

// All threads fetch the rows' scores, so that the one that tallies never waits on device memory.
var<workgroup> row_scores: array<f32, 4u * THREADS>;

fn row_score(word: u32) -> f32 { return row_scores[word]; }

{{phase("tally")}}
    for (var word = thread; word < 4u * rows; word += THREADS) {
        row_scores[word] = scratch[scratch_first + SCORES + word];
    }
    workgroupBarrier();
    if thread == 0u {
        tally_rows();
    }
    leave(thread);
}

#if options.clip
{{phase("measure")}}
    var squares = 0.0;
    for (var place = thread; place < PARAMETERS; place += THREADS) {
        squares = fma(weight(GRADIENT + place), weight(GRADIENT + place), squares);
    }
    total_squares(thread, squares);
}

{{phase("update")}}
    open_update();
    for (var place = workgroup.x * THREADS + thread; place < PARAMETERS; place += workgroups.x * THREADS) {
        add_gradient(place, 0.0, load_parameter(place));
    }
}

#endif
{{phase("close", true)}}
    if thread == 0u {
        close_pass(index);
    }
    leave(thread);
}
