// A learner's state: in registers during a dispatch, in tiles between dispatches.
// The fields and their slots come from the learner's declaration in Rust.

@group(0) @binding(1) var<storage, read_write> state: array<u32>;

const TILE = {{tiling.width}}u;
const SLOTS = {{tiling.slots}}u;
// After the fields: 0 or the row of its divergence, and the steps that it has finished.
const MARK = SLOTS - 2u;
const DONE = SLOTS - 1u;

#for field in fields if field.cells
var<private> {{field.name}}: {{"array<f32, %d>"|format(field.cells|length) if field.array else "f32"}};
#endfor
#for field in fields if not field.cells
var<private> {{field.name}}: array<f32, 1>;
#endfor

fn place(learner: u32) -> u32 {
    return learner / TILE * TILE * SLOTS + learner % TILE;
}

// A cell's `owners` are the first threads of the team, a slot each. Without any, all share one.
fn load_state(first: u32) {
    let lane_first = first + lane * TILE;
#for field in fields
  #for cell in field.cells
    #set name = "%s[%d]"|format(field.name, loop.index0) if field.array else field.name
    #set load = "bitcast<f32>(state[%s + %du * TILE])"|format("lane_first" if cell.owners else "first", cell.slot)
    #if 0 < cell.owners < team.size
    if lane < {{cell.owners}}u { {{name}} = {{load}}; }
    #else
    {{name}} = {{load}};
    #endif
  #endfor
#endfor
}

fn store_state(first: u32) {
    let lane_first = first + lane * TILE;
#for field in fields if not field.constant
  #for cell in field.cells
    #set name = "%s[%d]"|format(field.name, loop.index0) if field.array else field.name
    #set store = "state[lane_first + %du * TILE] = bitcast<u32>(%s);"|format(cell.slot, name)
    #if (cell.owners or 1) < team.size
    if lane < {{cell.owners or 1}}u { {{store}} }
    #else
    {{store}}
    #endif
  #endfor
#endfor
}
