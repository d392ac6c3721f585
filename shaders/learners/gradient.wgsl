// What gradient learners share: rates, schedules, the l2 penalty and batches.
// Each of them overrides some of an optimiser's blocks: weigh, declare, tick and descend.

#include "math/schedule.wgsl"

// The chance to rescale one row's slope.
fn weigh(slope: f32) -> f32 {
#block weigh
    return slope;
#endblock
}

#block declare
#endblock

// Called once before each update.
fn tick() {
#block tick
#endblock
}

// Steps weight i, whose gradient is scale * unscaled. Every caller's i is a constant.
fn descend(i: u32, rate: f32, scale: f32, unscaled: f32) {
#block descend
    weights[i] = fma(unscaled, -rate * scale, weights[i]);
#endblock
}

#if not network
// Stands in for a smaller slope, so that l2 can be divided by it.
const LEAST_SCALE = 1e-15;

fn learn() -> bool {
  #if options.batched
    if has(LEARN) {
    #for o in outputs
        let scale{{o}} = weigh(slopes[{{o}}] * row_weight());
      #for k in owned
        gradient_sum[{{o * owned|length + k}}] += scale{{o}} * x[{{k}}];
      #endfor
    #endfor
    }
    if !has(APPLY) {
        return ONWARD;
    }
  #endif
    let factor = schedule_factor(update_number());
    tick();
  #for o in outputs
    {
        var scale = {{"1.0 / f32(batch_rows())" if options.batched else "weigh(slopes[%d] * row_weight())"|format(o)}};
    #if options.l2
        scale = select(scale, LEAST_SCALE, abs(scale) < LEAST_SCALE);
        let decay = l2 / scale;
    #endif
    #for k in owned
      #set i = o * owned|length + k
      #set along = "gradient_sum[%d]"|format(i) if options.batched else "x[%d]"|format(k)
      #set last = intercept and loop.last
      #set rate = "select(lr, intercept_lr, owns(FEATURES - 1u))" if last else "lr"
      #set decay = "select(decay, 0.0, owns(FEATURES - 1u))" if last else "decay"
      #set unscaled = "fma(%s, weights[%d], %s)"|format(decay, i, along) if options.l2 else along
        descend({{i}}u, {{rate}} * factor, scale, {{unscaled}});
      #if options.batched
        {{along}} = 0.0;
      #endif
    #endfor
    }
  #endfor
    return ONWARD;
}
#endif
