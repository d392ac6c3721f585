// Sequential Bayesian logistic regression. One pass over the batch takes a Newton step from the
// trial point base + reach · direction, and finds whether the objective was still falling there.
#from "math/linear.wgsl" import dot

#include "math/factored.wgsl"

// A full step that moves no logit by more than this leaves an error of about half its square.
const SETTLED = 0.01;

fn take_row() {
    let y = wanted(0u);
    let start = {{dot("base")}};
    let shift = {{dot("direction")}};
    let z = fma(reach, shift, start);
    let at_base = logistic(start, y);
    let fit = logistic(z, y);

    let pull = -row_weight() * fma(at_base.curvature, shift, at_base.slope);
#for k in owned
    full_pull[{{k}}] = fma(pull, x[{{k}}], full_pull[{{k}}]);
#endfor
    descent = fma(row_weight() * fit.slope, shift, descent);
    // Less what rounding alone does to a large logit.
    swing = max(swing, fma(abs(start), -1e-4, abs(shift)));

    let curvature = row_weight() * fit.curvature;
    let slope = fma(curvature, {{dot("newton")}} - z, row_weight() * fit.slope);
    let noise = 1.0 / max(curvature, 1e-30);
    let change = -slope * (noise * measure(noise));
#for k in owned
    newton[{{k}}] = fma(change, gain[{{k}}], newton[{{k}}]);
#endfor
}

// Steps on from the trial point if it lowered the objective, and backs off if not.
fn move_trial() {
#for k in owned
    full_pull[{{k}}] = fma(reach, full_pull[{{k}}], (1.0 - reach) * base_pull[{{k}}]);
#endfor
    let slope = descent + {{dot("full_pull", "direction")}};
    // A Newton step that moves no logit by more than 1 always descends.
    let stay = min(slope, fma(reach, swing, -1.0)) > 0.0;
#for k in owned
    let trial{{k}} = fma(reach, direction[{{k}}], base[{{k}}]);
    base[{{k}}] = select(trial{{k}}, base[{{k}}], stay);
    direction[{{k}}] = select(newton[{{k}}] - trial{{k}}, direction[{{k}}], stay);
    base_pull[{{k}}] = select(full_pull[{{k}}], base_pull[{{k}}], stay);
#endfor
    reach = select(1.0, reach * 0.5, stay);
}

// Makes the posterior the next prior.
fn adopt(settled: bool) {
#for k in owned
    // Out of passes, the best point so far is safer than an untried step.
    weights[{{k}}] = select(base[{{k}}], newton[{{k}}], settled);
    base[{{k}}] = weights[{{k}}];
    direction[{{k}}] = 0.0;
    base_pull[{{k}}] = 0.0;
#endfor
#if options.covariance == "diagonal"
    marginals();
    prior_diagonal = gain;
#else
    prior_diagonal = diagonal;
    prior_upper = upper;
#endif
    reach = 0.0;
    passes = 0.0;
}

fn learn() -> bool {
    take_row();
    if !team_agrees(has(APPLY)) {
        return ONWARD;
    }

    passes += 1.0;
    let settled = reach >= 1.0 && swing < SETTLED;
    let done = team_agrees(settled || passes >= {{max_passes}}.0);
    if done {
        adopt(settled);
    } else {
        move_trial();
    }
    upper = prior_upper;
    diagonal = prior_diagonal;
    newton = weights;
#for k in owned
    full_pull[{{k}}] = 0.0;
#endfor
    descent = 0.0;
    swing = 0.0;
    return select(AGAIN, ONWARD, done);
}
