// The threads that share one learner. Thread `lane` owns features lane, lane + TEAM, and so on.
// SHUFFLED threads in a row talk through subgroup shuffles. A larger team fills a workgroup
// by itself and adds workgroup memory. WGSL allows a barrier only where the compiler can prove that
// the whole workgroup arrives, so a branch around one must test team_uniform, team_agrees or team_sum.
#set size = team.size
#set shuffled = team.shuffled
#set parts = size // shuffled

const TEAM = {{size}}u;
const SHUFFLED = {{shuffled}}u;

#if size == 1
const lane = 0u;
#else
var<private> lane: u32;
#endif
#if shuffled > 1
// Where the team's first thread sits in its subgroup.
var<private> leader: u32;
#endif
#if parts > 1
var<workgroup> first_lane_word: u32;
var<workgroup> part_sums: array<f32, {{parts}}>;
  #if columns
var<workgroup> column_sums: array<f32, {{owned|length * size * parts}}>;
var<workgroup> offers: array<vec2f, {{owned|length * size}}>;
  #endif
#endif

// The thread's kth feature. It may lie past the last one; x is 0 there.
fn feature(k: u32) -> u32 {
    return k * TEAM + lane;
}

fn owns(j: u32) -> bool {
    return lane == j % TEAM;
}

fn team_sync() {
#if parts > 1
    workgroupBarrier();
#endif
}

// A value that every thread of the team already holds, in a form that the compiler knows they do.
fn team_uniform(value: u32) -> u32 {
#if parts > 1
    if lane == 0u {
        first_lane_word = value;
    }
    return workgroupUniformLoad(&first_lane_word);
#else
    return value;
#endif
}

fn team_agrees(condition: bool) -> bool {
    return {{"team_uniform(u32(condition)) != 0u" if parts > 1 else "condition"}};
}

// Every thread gets the same bits, so that the team's branches agree.
fn team_sum(value: f32) -> f32 {
    var sum = value;
#for width in team.halvings
    sum += subgroupShuffleXor(sum, {{width}}u);
#endfor
#if parts > 1
    if lane % SHUFFLED == 0u {
        part_sums[lane / SHUFFLED] = sum;
    }
    let parts = workgroupUniformLoad(&part_sums);
    sum = 0.0{% for part in range(parts) %} + parts[{{part}}]{% endfor %};
#endif
    return sum;
}

#if columns
// Sums the team's terms for features `first` onwards, towards the threads that own them.
// Each exchange halves the terms that a thread carries. Follow with team_sync and team_gather.
fn team_scatter(first: u32, terms: array<f32, SHUFFLED>) -> f32 {
    var t = terms;
  #for width in team.halvings
    #for i in range(width)
    {
        let high = (lane & {{width}}u) != 0u;
        let sent = select(t[{{i + width}}], t[{{i}}], high);
        t[{{i}}] = select(t[{{i}}], t[{{i + width}}], high) + subgroupShuffleXor(sent, {{width}}u);
    }
    #endfor
  #endfor
  #if parts > 1
    column_sums[(lane / SHUFFLED) * {{owned|length * size}}u + first + lane % SHUFFLED] = t[0];
  #endif
    return t[0];
}

// The whole sum for the thread's kth feature, given what team_scatter returned for it.
fn team_gather(k: u32, scattered: f32) -> f32 {
  #if parts > 1
    let sum = 0.0{% for part in range(parts) %} + column_sums[{{part * owned|length * size}}u + feature(k)]{% endfor %};
    return select(0.0, sum, feature(k) < FEATURES);
  #else
    return scattered;
  #endif
}

// Makes a value of the thread's kth feature available to team_take, after a team_sync.
fn team_offer(k: u32, value: vec2f) -> vec2f {
  #if parts > 1
    offers[feature(k)] = value;
  #endif
    return value;
}

// What the owner of feature j offered; `mine` is this thread's offer in the same round.
fn team_take(j: u32, mine: vec2f) -> vec2f {
  #if parts > 1
    return offers[j];
  #elif size > 1
    return subgroupShuffle(mine, leader + j % TEAM);
  #else
    return mine;
  #endif
}

fn team_broadcast(j: u32, mine: vec2f) -> vec2f {
    if owns(j) {
        team_offer(j / TEAM, mine);
    }
    team_sync();
    return team_take(j, mine);
}
#endif
