// A workgroup takes one small network through several passes, with its rows and a copy of its
// weights in workgroup memory.

#include "drivers/network.wgsl"

// Each layer's inputs, and its deltas: first its activations' derivatives, and later the loss's.
// An odd length spreads neighbouring blocks over the banks of workgroup memory.
const BLOCK = 4u * QUADS + 1u;
var<workgroup> blocks: array<vec4f, {{stored_blocks}}u * BLOCK>;
var<workgroup> copied_weights: array<vec4f, {{copied_vectors}}>;

fn stored(block: u32, j: u32, quad: u32) -> vec4f { return blocks[block * BLOCK + j * QUADS + quad]; }
fn store(block: u32, j: u32, quad: u32, values: vec4f) { blocks[block * BLOCK + j * QUADS + quad] = values; }

fn stored_tile(block: u32, quad: u32) -> mat4x4f {
    return mat4x4f({% for j in range(4) %}stored(block, {{j}}u, quad), {% endfor %});
}

fn store_tile(block: u32, quad: u32, tile: mat4x4f) {
#for j in range(4)
    store(block, {{j}}u, quad, tile[{{j}}]);
#endfor
}

#for places in layers
  #set l = loop.index0
fn input{{l}}(block: u32, j: u32, quad: u32) -> vec4f { return stored({{places.inputs}}u + block, j, quad); }
fn delta{{l}}(block: u32, j: u32, quad: u32) -> vec4f { return stored({{places.deltas}}u + block, j, quad); }
fn weight{{l}}(down: u32, j: u32, across: u32) -> vec4f {
    return copied_weights[{{places.copy}}u + down * {{4 * places.blocks + 1}}u + j * {{places.blocks}}u + across];
}
#endfor
fn set_output(block: u32, j: u32, quad: u32, values: vec4f) { store({{(layers|last).deltas}}u + block, j, quad, values); }

fn prepare(thread: u32) {
    for (var number = thread; number < WEIGHT_TILES; number += THREADS) {
        let tile = weight_tile(number);
#for i in range(4)
        copied_weights[tile.copy_place + {{i}}u * tile.copy_stride] = parameters(tile.place + min({{i}}u, tile.rows - 1u) * tile.stride);
#endfor
    }
    if thread < QUADS {
#for layer in network.layers[:-1]
        store({{layers[loop.index].inputs + layer.units // 4}}u, {{layer.units % 4}}u, thread, vec4f(1.0));
#endfor
    }
}

{# Runs `caller` for each tile of `count` blocks by the pass's quads, and then waits for all. #}
#macro each_tile(count)
    for (var tile = thread; tile < {{count}}u * quads; tile += THREADS) {
        let block = tile % {{count}}u;
        let quad = tile / {{count}}u;
{{caller()}}
    }
    workgroupBarrier();
#endmacro
fn go_forward(thread: u32, quads: u32) {
    for (var at = thread; at < {{features}}u * quads; at += THREADS) {
        let feature = at % {{features}}u;
        store(feature / 4u, feature % 4u, at / {{features}}u, features(feature / 4u, feature % 4u, at / {{features}}u));
    }
    workgroupBarrier();
#for places in layers[:-1]
  #set l = loop.index0
  #call each_tile(places.blocks)
        let activated = activate{{l}}(block, forward{{l}}(block, quad));
        store_tile({{layers[l + 1].inputs}}u + block, quad, activated.values);
        store_tile({{places.deltas}}u + block, quad, activated.derivatives);
  #endcall
#endfor
#set last = layers|last
#call each_tile(last.blocks)
        store_tile({{last.deltas}}u + block, quad, transposed(forward{{layers|length - 1}}(block, quad)));
#endcall
    if thread < 4u * quads {
        row_scores[thread] = assess_row(thread);
    }
    workgroupBarrier();
#call each_tile(last.blocks)
        store_tile({{last.deltas}}u + block, quad, transposed(stored_tile({{last.deltas}}u + block, quad)));
#endcall
}

fn go_backward(thread: u32, quads: u32) {
#for l in range(1, layers|length)|reverse
  #call each_tile(layers[l - 1].blocks)
        let own = {{layers[l - 1].deltas}}u + block;
        store_tile(own, quad, backward{{l}}(block, quad, stored_tile(own, quad)));
  #endcall
#endfor
}

fn gradients(thread: u32, quads: u32) {
    for (var number = thread; number < WEIGHT_TILES; number += THREADS) {
        add_gradient(number, quads);
    }
}

@compute @workgroup_size(THREADS)
fn train(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    enter(workgroup, workgroups);
    fetch_numbers(thread);
    prepare(thread);
    let done = finished_passes();
    var running = is_running();
    for (var index = done; index < min(done + {{passes_per_dispatch}}u, pass_count()); index++) {
        let opened = open_pass(index);
        let quads = (opened.rows + 3u) / 4u;
        let applies = (opened.actions & APPLY) != 0u;
        if running {
            go_forward(thread, quads);
            if thread == 0u {
                tally_rows();
            }
            running = is_running();
        }
        if running && (opened.actions & LEARN) != 0u {
            go_backward(thread, quads);
            open_gradients();
#if options.clip
            gradients(thread, quads);
            if applies {
                open_update(total_squares(thread, own_squares));
                has_earlier_gradient = true;
                gradients(thread, 0u);
            }
#else
            if applies {
                open_update(0.0);
            }
            gradients(thread, quads);
#endif
        }
        workgroupBarrier();
        if thread == 0u {
            close_pass(index);
        }
    }
    leave(thread);
}
