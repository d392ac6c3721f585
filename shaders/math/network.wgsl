// A network's products, a tile of four rows by four units at a time. Units come in blocks of four
// and rows in quads, so that every load has 128 bits: a vector holds one unit's values in a quad of
// rows, or one input's weights for a block of units. Loads, and not arithmetic, are the limit.
// The driver says where things are, in `inputL`, `deltaL`, `weightL` and `stored`.

#macro four(name, before, after)
mat4x4f({% for j in range(4) %}{{name}}({{before}}, {{j}}u, {{after}}), {% endfor %}){{""-}}
#endmacro
{# Runs `caller` for blocks 0 to `count`, several to a pass so that their loads overlap. The limit
   is never 0. It hides the count, or a compiler unrolls the whole loop and spills. #}
#macro over_blocks(count)
  #set whole = count // unroll * unroll
  #if whole
    for (var at = 0u; at < {{whole}}u * min(tape.step_limit, 1u); at += {{unroll}}u) {
    #for ahead in range(unroll)
        {{caller("at + %du"|format(ahead))}}
    #endfor
    }
  #endif
  #for at in range(whole, count)
    {{caller("%du"|format(at))}}
  #endfor
#endmacro
// `sums + left * right`, with every product fused.
fn add_product(sums: mat4x4f, left: mat4x4f, right: mat4x4f) -> mat4x4f {
    var all = sums;
#for k in range(4)
  #for j in range(4)
    all[{{j}}] = vec4f({% for i in range(4) %}fma(left[{{k}}][{{i}}], right[{{j}}][{{k}}], all[{{j}}][{{i}}]), {% endfor %});
  #endfor
#endfor
    return all;
}

fn transposed(tile: mat4x4f) -> mat4x4f {
    return mat4x4f({% for i in range(4) %}vec4f({% for j in range(4) %}tile[{{j}}][{{i}}], {% endfor %}), {% endfor %});
}

// A tile's units after their activation, and its derivatives.
struct Activated {
    values: mat4x4f,
    derivatives: mat4x4f,
}

#for layer in network.layers
  #set l = loop.index0
  #set depth = layer.inputs - (0 if loop.first else 1)
// Layer {{l}}. A tile has a column for each unit.
fn forward{{l}}(block: u32, quad: u32) -> mat4x4f {
  #if loop.first
    var sums = mat4x4f();
  #else
    let bias = weight{{l}}({{depth // 4}}u, {{depth % 4}}u, block);
    var sums = mat4x4f(vec4f(bias.x), vec4f(bias.y), vec4f(bias.z), vec4f(bias.w));
  #endif
  #call(at) over_blocks(depth // 4)
sums = add_product(sums, {{four("input%d"|format(l), at, "quad")}}, transposed({{four("weight%d"|format(l), at, "block")}}));
  #endcall
  #for k in range(depth % 4)
    #for j in range(4)
    sums[{{j}}] += input{{l}}({{depth // 4}}u, {{k}}u, quad) * weight{{l}}({{depth // 4}}u, {{k}}u, block)[{{j}}];
    #endfor
  #endfor
    return sums;
}

  #if not loop.last
// The next layer's constant input follows the last unit.
fn activate{{l}}(block: u32, sums: mat4x4f) -> Activated {
    var tile: Activated;
    #for j in range(4)
    {
      #for i in range(4)
        let row{{i}} = activate(sums[{{j}}][{{i}}]);
      #endfor
        tile.values[{{j}}] = select(vec4f(row0.x, row1.x, row2.x, row3.x), vec4f(1.0), {{"block == %du"|format(layer.units // 4) if j and j == layer.units % 4 else "false"}});
        tile.derivatives[{{j}}] = vec4f(row0.y, row1.y, row2.y, row3.y);
    }
    #endfor
    return tile;
}

  #endif
  #if not loop.first
// The deltas of the layer before, given its activations' derivatives.
fn backward{{l}}(block: u32, quad: u32, derivatives: mat4x4f) -> mat4x4f {
    var sums = mat4x4f();
    #call(at) over_blocks((layer.units + 3) // 4)
sums = add_product(sums, {{four("delta%d"|format(l), at, "quad")}}, {{four("weight%d"|format(l), "block", at)}});
    #endcall
    #for j in range(4)
    sums[{{j}}] = select(vec4f(), sums[{{j}}] * derivatives[{{j}}], {{"block < %du"|format(depth // 4) if 0 < depth % 4 <= j else "true"}});
    #endfor
    return sums;
}

  #endif
#endfor
// Four inputs by four units of one layer's weights.
struct WeightTile {
    // Where its inputs and its deltas are stored, as blocks.
    inputs: u32,
    deltas: u32,
    // How many of the four inputs the layer has.
    rows: u32,
    // In vectors: its first row among the parameters, and the distance to the next.
    place: u32,
    stride: u32,
#if fused
    // The same for its copy in workgroup memory.
    copy_place: u32,
    copy_stride: u32,
#endif
}

const WEIGHT_TILES = {{weight_tiles}}u;

fn weight_tile(number: u32) -> WeightTile {
#for layer in network.layers
  #set places = layers[loop.index0]
    {{"" if loop.last else "if number < %du "|format(layers[loop.index].first_tile)}}{
        let down = (number - {{places.first_tile}}u) / {{places.blocks}}u;
        let across = (number - {{places.first_tile}}u) % {{places.blocks}}u;
        return WeightTile(
            {{places.inputs}}u + down, {{places.deltas}}u + across, min(4u, {{layer.inputs}}u - 4u * down),
            {{layer.first // 4}}u + down * {{layer.stride}}u + across, {{layer.stride // 4}}u,
  #if fused
            {{places.copy}}u + down * {{4 * places.blocks + 1}}u + across, {{places.blocks}}u,
  #endif
        );
    }
#endfor
}

// A tile's gradient over the first `quads` of the pass. It has a column for each input.
fn gradient(tile: WeightTile, quads: u32) -> mat4x4f {
    var sums = mat4x4f();
    var quad = 0u;
#for count in [gradient_unroll, 1]|unique
    for (; quad + {{count}}u <= quads; quad += {{count}}u) {
  #for ahead in range(count)
    #set at = "quad + %du"|format(ahead)
        sums = add_product(sums, transposed({{four("stored", "tile.deltas", at)}}), {{four("stored", "tile.inputs", at)}});
  #endfor
    }
#endfor
    return sums;
}
