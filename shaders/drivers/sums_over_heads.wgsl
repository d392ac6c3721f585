// Sums what the heads of each ensemble reported. A thread takes one output of one ensemble at one
// row, and adds its heads in order. So no bit depends on how they are divided among buffers.

const THREADS = {{threads}}u;

struct Job {
    heads: u32,
    outputs: u32,
    // The learners in this buffer, and the same with padding.
    members: u32,
    lanes: u32,
    // Heads of the first ensemble here that are in earlier buffers.
    earlier_heads: u32,
    // Ensembles times outputs: here, and in the buffer before.
    places: u32,
    earlier_places: u32,
}

struct Report {
    finished: u32,
    // Segment by segment, number by number, then learner by learner or place by place.
    numbers: array<f32>,
}

@group(0) @binding(0) var<storage, read> job: Job;
@group(0) @binding(1) var<storage, read_write> sums: Report;
@group(0) @binding(2) var<storage, read_write> report: Report;
@group(0) @binding(3) var<storage, read_write> earlier_sums: Report;

// The first head's prediction, the sums of the differences from it and of their squares, and the
// sum of the noise.
fn over_heads(segment: u32, place: u32) -> vec4f {
    let ensemble = place / job.outputs;
    let output = place % job.outputs;
    let start = max(ensemble * job.heads, job.earlier_heads) - job.earlier_heads;
    let end = min((ensemble + 1u) * job.heads - job.earlier_heads, job.members);
    let predictions = (segment * 2u * job.outputs + output) * job.lanes;
    let noises = predictions + job.outputs * job.lanes;

    var total = vec4f(report.numbers[predictions + start], 0.0, 0.0, 0.0);
    if ensemble == 0u && job.earlier_heads > 0u {
        let earlier = (segment * 4u + 1u) * job.earlier_places - job.outputs + output;
#for number in range(4)
        total[{{number}}] = earlier_sums.numbers[earlier + {{number}}u * job.earlier_places];
#endfor
    }
    for (var member = start; member < end; member++) {
        let offset = report.numbers[predictions + member] - total[0];
        total[1] += offset;
        total[2] = fma(offset, offset, total[2]);
        total[3] += report.numbers[noises + member];
    }
    return total;
}

@compute @workgroup_size(THREADS)
fn sum_heads(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let segment = workgroup.y;
    let first = workgroup.x * THREADS + thread;
    if first == 0u && segment == 0u {
        sums.finished = report.finished;
    }
    for (var place = first; place < job.places; place += workgroups.x * THREADS) {
        let total = over_heads(segment, place);
#for number in range(4)
        sums.numbers[(segment * 4u + {{number}}u) * job.places + place] = total[{{number}}];
#endfor
    }
}
