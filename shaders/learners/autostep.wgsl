// Autostep: a rate for each weight, which grows while that weight's steps agree with their
// trace, and is cut back before it can overshoot.

fn learn() -> bool {
    let least = 1e-30;
    let curvature = row_weight() * {{curvature}};
#for o in outputs
    {
        let delta = -slopes[{{o}}] * row_weight();
        var reach = 0.0;
  #for k in owned
    #set i = o * owned|length + k
        {
            let agreement = delta * x[{{k}}] * traces[{{i}}];
            let bend = curvature * x[{{k}}] * x[{{k}}];
            let size = abs(agreement);
            norms[{{i}}] = max(size, fma(pace * rates[{{i}}] * bend, size - norms[{{i}}], norms[{{i}}]));
            let change = exp(meta_lr * agreement / max(norms[{{i}}], least));
            // A rate that underflowed to 0 could never grow again.
            rates[{{i}}] = max(rates[{{i}}] * change, least);
            reach = fma(rates[{{i}}], bend, reach);
        }
  #endfor
        let cut = 1.0 / max(team_sum(reach), 1.0);
  #for k in owned
    #set i = o * owned|length + k
        {
            rates[{{i}}] *= cut;
            let change = rates[{{i}}] * delta * x[{{k}}];
            weights[{{i}}] += change;
            traces[{{i}}] = fma(traces[{{i}}], -rates[{{i}}] * (curvature * x[{{k}}] * x[{{k}}]), traces[{{i}}]) + change;
        }
  #endfor
    }
#endfor
    return ONWARD;
}
