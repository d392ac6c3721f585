// What goes back to the host after each tape.

struct Report {
    // Learners that reached the end of the tape or had diverged. The host checks it.
    finished: atomic<u32>,
    // Segment by segment, number by number, learner by learner.
    numbers: array<f32>,
}

@group(0) @binding(2) var<storage, read_write> report: Report;

// Reports one of this learner's numbers for the segment that the step at hand closes.
fn emit(index: u32, value: f32) {
    report.numbers[(segment() * {{reported}}u + index) * learners + learner] = value;
}
