// Larger networks. Rows do not depend on each other until their gradients are summed, so a workgroup
// takes a few of them through every layer and back. A later dispatch has a thread for each tile of weights.

@group(0) @binding(3) var<storage, read_write> scratch: array<vec4u>;

#include "drivers/network.wgsl"

// In a learner's scratch memory: each layer's inputs and deltas, each row's scores, the gradient's
// squares, and the learner's numbers from before the pass was closed.
const STORED_BLOCKS = {{stored_blocks}}u;
const SCORES = {{stored_blocks * pass_rows}}u;
const SQUARES = SCORES + {{pass_rows}}u;
const EARLIER_NUMBERS = SQUARES + 1u;

// The first quad of this workgroup's rows.
var<private> first_quad: u32;

fn scratch_place(place: u32) -> u32 { return learner * {{scratch_vectors}}u + place; }
fn load(place: u32) -> vec4f { return as_floats(scratch[scratch_place(place)]); }
fn save(place: u32, values: vec4f) { scratch[scratch_place(place)] = as_words(values); }
fn stored_place(block: u32, j: u32, quad: u32) -> u32 { return ((first_quad + quad) * 4u + j) * STORED_BLOCKS + block; }
fn stored(block: u32, j: u32, quad: u32) -> vec4f { return load(stored_place(block, j, quad)); }

fn store_tile(block: u32, quad: u32, tile: mat4x4f) {
#for j in range(4)
    save(stored_place(block, {{j}}u, quad), tile[{{j}}]);
#endfor
}

// What the layer at hand takes in: the values of the one before, or the deltas of the one after.
const BLOCK = 4u * QUADS + 1u;
var<workgroup> operands: array<vec4f, {{widest_blocks}}u * BLOCK>;

fn operand(block: u32, j: u32, quad: u32) -> vec4f { return operands[block * BLOCK + j * QUADS + quad]; }
fn set_output(block: u32, j: u32, quad: u32, values: vec4f) { operands[block * BLOCK + j * QUADS + quad] = values; }

// Replaces the operands, once every thread has finished with them.
fn hand_on(has_tile: bool, block: u32, quad: u32, tile: mat4x4f) {
    workgroupBarrier();
    if has_tile {
#for j in range(4)
        set_output(block, {{j}}u, quad, tile[{{j}}]);
#endfor
    }
    workgroupBarrier();
}

#for layer in network.layers
  #set l = loop.index0
fn input{{l}}(block: u32, j: u32, quad: u32) -> vec4f { return {{"operand" if l else "features"}}(block, j, quad); }
fn delta{{l}}(block: u32, j: u32, quad: u32) -> vec4f { return operand(block, j, quad); }
fn weight{{l}}(down: u32, j: u32, across: u32) -> vec4f {
  #set row = "4u * down + j" if layer.inputs % 4 == 1 else "min(4u * down + j, %du)"|format(layer.inputs - 1)
    return parameters({{layer.first // 4}}u + ({{row}}) * {{layer.stride // 4}}u + across);
}
#endfor

#macro phase(name)
@compute @workgroup_size(THREADS)
fn {{name}}(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    enter(workgroup, workgroups);
#endmacro

{{phase("through_layers")}}
    fetch_numbers(thread);
    let opened = open_pass(finished_passes());
    if !is_running() {
        return;
    }
    first_quad = workgroup.x * QUADS;
    start += workgroup.x * ROWS;
    row_count = min(ROWS, opened.rows - workgroup.x * ROWS);
    let quads = (row_count + 3u) / 4u;
    for (var at = thread; at < {{features}}u * quads; at += THREADS) {
        let feature = at % {{features}}u;
        save(stored_place(feature / 4u, feature % 4u, at / {{features}}u), features(feature / 4u, feature % 4u, at / {{features}}u));
    }

    // A thread has the same tile of every layer, so its derivatives may go through storage.
    let block = thread / QUADS;
    let quad = thread % QUADS;
    var tile = mat4x4f();
#for places in layers
  #set l = loop.index0
    let has_tile{{l}} = block < {{places.blocks}}u && quad < quads;
    if has_tile{{l}} {
  #if loop.last
        tile = transposed(forward{{l}}(block, quad));
  #else
        let activated = activate{{l}}(block, forward{{l}}(block, quad));
        tile = activated.values;
        store_tile({{layers[l + 1].inputs}}u + block, quad, tile);
        store_tile({{places.deltas}}u + block, quad, activated.derivatives);
    #if network.layers[l].units % 4 == 0
        if block == 0u {
            save(stored_place({{layers[l + 1].inputs + places.blocks}}u, 0u, quad), vec4f(1.0));
        }
    #endif
  #endif
    }
    hand_on(has_tile{{l}}, block, quad, tile);
#endfor
    if thread < 4u * quads {
        save(SCORES + workgroup.x * ROWS + thread, assess_row(thread));
    }
    if (opened.actions & LEARN) == 0u {
        return;
    }

    workgroupBarrier();
#for l in range(layers|length)|reverse
    if has_tile{{l}} {
        let own = {{layers[l].deltas}}u + block;
  #if loop.first
        tile = transposed(mat4x4f({% for j in range(4) %}operand(block, {{j}}u, quad), {% endfor %}));
  #else
        tile = backward{{l + 1}}(block, quad, mat4x4f({% for j in range(4) %}stored(own, {{j}}u, quad), {% endfor %}));
  #endif
        store_tile(own, quad, tile);
    }
  #if l
    hand_on(has_tile{{l}}, block, quad, tile);
  #endif
#endfor
}

// This closes the pass too, which saves a dispatch. So the phases after it use a copy of the numbers.
{{phase("tally")}}
    fetch_numbers(thread);
    let index = finished_passes();
    let rows = open_pass(index).rows;
    if is_running() {
        for (var row = thread; row < rows; row += THREADS) {
            row_scores[row] = load(SCORES + row);
        }
        workgroupBarrier();
        if thread == 0u {
            tally_rows();
        }
    }
    workgroupBarrier();
    for (var vector = thread; vector < VECTORS - NUMBERS; vector += THREADS) {
        scratch[scratch_place(EARLIER_NUMBERS + vector)] = get_numbers(vector);
    }
    workgroupBarrier();
    if thread == 0u {
        close_pass(index);
    }
    leave(thread);
}

#macro after_tally(name)
{{phase(name)}}
    for (var vector = thread; vector < VECTORS - NUMBERS; vector += THREADS) {
        set_numbers(vector, scratch[scratch_place(EARLIER_NUMBERS + vector)]);
    }
    let opened = open_pass(finished_passes());
    if !is_running() {
        return;
    }
    let number = workgroup.x * THREADS + thread;
    open_gradients();
#endmacro

{{after_tally("gradients")}}
#if not options.clip
    if (opened.actions & APPLY) != 0u {
        open_update(0.0);
    }
#endif
    if number < WEIGHT_TILES {
        add_gradient(number, (opened.rows + 3u) / 4u);
    }
}
#if options.clip

{{after_tally("measure")}}
    var squares = 0.0;
    for (var place = thread; place < {{network.parameters // 4}}u; place += THREADS) {
        squares += sum_of_squares(parameters(GRADIENT + place));
    }
    squares = total_squares(thread, squares);
    if thread == 0u {
        save(SQUARES, vec4f(squares));
    }
}

{{after_tally("update")}}
    open_update(load(SQUARES).x);
    has_earlier_gradient = true;
    if number < WEIGHT_TILES {
        add_gradient(number, 0u);
    }
}
#endif
