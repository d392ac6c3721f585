// A network's passes as matrix products. Each has five functions: NAME_shape gives its rows, columns
// and depth, NAME_left and NAME_right give its operands, NAME_held gives what a result's place holds,
// and NAME_store takes a result with that.

fn weight(place: u32) -> f32 {
    return bitcast<f32>(state[first + place]);
}

#for layer in network.layers
  #set l = loop.index0
  #set places = scratch.layers[l]
// Layer {{l}}. Its deltas hold its activations' derivatives, and later the loss's.
fn input{{l}}(row: u32, k: u32) -> f32 {
  #if loop.first
    return bitcast<f32>(tape.words[(start + row) * STRIDE + {{step.x}}u + k]);
  #else
    let bias = {{layer.inputs - 1}}u;
    return select(scratch[scratch_first + {{places.values}}u + row * {{scratch.layers[l - 1].pitch}}u + min(k, bias - 1u)], 1.0, k == bias);
  #endif
}
fn delta{{l}}(row: u32, unit: u32) -> u32 { return scratch_first + {{places.deltas}}u + row * {{places.pitch}}u + unit; }
fn parameter{{l}}(k: u32, unit: u32) -> u32 { return {{layer.first}}u + k * {{layer.stride}}u + unit; }

fn forward{{l}}_shape(rows: u32) -> vec3u { return vec3u(rows, {{layer.units}}u, {{layer.inputs}}u); }
fn forward{{l}}_left(row: u32, k: u32) -> f32 { return input{{l}}(row, k); }
fn forward{{l}}_right(k: u32, unit: u32) -> f32 { return weight(parameter{{l}}(k, unit)); }
fn forward{{l}}_held(row: u32, unit: u32) -> f32 { return 0.0; }
fn forward{{l}}_store(row: u32, unit: u32, sum: f32, held: f32) {
  #if loop.last
    scratch[delta{{l}}(row, unit)] = sum;
  #else
    let activated = activate(sum);
    scratch[scratch_first + {{scratch.layers[l + 1].values}}u + row * {{places.pitch}}u + unit] = activated.x;
    scratch[delta{{l}}(row, unit)] = activated.y;
  #endif
}

fn gradient{{l}}_shape(rows: u32) -> vec3u { return vec3u({{layer.inputs}}u, {{layer.units}}u, rows); }
fn gradient{{l}}_left(k: u32, row: u32) -> f32 { return input{{l}}(row, k); }
fn gradient{{l}}_right(row: u32, unit: u32) -> f32 { return scratch[delta{{l}}(row, unit)]; }
fn gradient{{l}}_held(k: u32, unit: u32) -> Parameter { return load_parameter(parameter{{l}}(k, unit)); }
fn gradient{{l}}_store(k: u32, unit: u32, sum: f32, held: Parameter) { add_gradient(parameter{{l}}(k, unit), sum, held); }

  #if not loop.first
fn backward{{l}}_shape(rows: u32) -> vec3u { return vec3u(rows, {{layer.inputs - 1}}u, {{layer.units}}u); }
fn backward{{l}}_left(row: u32, unit: u32) -> f32 { return scratch[delta{{l}}(row, unit)]; }
fn backward{{l}}_right(unit: u32, k: u32) -> f32 { return weight(parameter{{l}}(k, unit)); }
fn backward{{l}}_held(row: u32, k: u32) -> f32 { return scratch[delta{{l - 1}}(row, k)]; }
fn backward{{l}}_store(row: u32, k: u32, sum: f32, held: f32) { scratch[delta{{l - 1}}(row, k)] = held * sum; }

  #endif
#endfor
