// What gradient learners share: rates, schedules, the l2 penalty and batches.
// Each of them overrides some of an optimiser's three blocks: weigh, tick and descend.

#include "math/schedule.wgsl"

// The chance to rescale one row's slope.
fn weigh(slope: f32) -> f32 {
#block weigh
    return slope;
#endblock
}

// Stands in for a smaller slope, so that l2 can be divided by it.
const LEAST_SCALE = 1e-15;

fn learn() -> bool {
#if options.batched
    if has(LEARN) {
  #for o in outputs
        let scale{{o}} = weigh(slopes[{{o}}] * row_weight());
    #for k in own
        gradient_sum[{{o * own|length + k}}] += scale{{o}} * x[{{k}}];
    #endfor
  #endfor
    }
    if !has(APPLY) {
        return ONWARD;
    }
#endif
    let factor = schedule_factor(update_number());
#block tick
#endblock
#for o in outputs
    {
        var scale = {{"1.0 / f32(batch_rows())" if options.batched else "weigh(slopes[%d] * row_weight())"|format(o)}};
  #if options.l2
        scale = select(scale, LEAST_SCALE, abs(scale) < LEAST_SCALE);
        let decay = l2 / scale;
  #endif
  #for k in own
    #set i = o * own|length + k
    #set along = "gradient_sum[%d]"|format(i) if options.batched else "x[%d]"|format(k)
    #set last = intercept and loop.last
        {
            // The gradient of this weight is scale * unscaled.
            let rate = {{"select(lr, intercept_lr, owns(FEATURES - 1u))" if last else "lr"}} * factor;
    #if options.l2
            let unscaled = fma({{"select(decay, 0.0, owns(FEATURES - 1u))" if last else "decay"}}, weights[{{i}}], {{along}});
    #else
            let unscaled = {{along}};
    #endif
    #block descend
            weights[{{i}}] = fma(unscaled, -rate * scale, weights[{{i}}]);
    #endblock
    #if options.batched
            {{along}} = 0.0;
    #endif
        }
  #endfor
    }
#endfor
    return ONWARD;
}
