// Losses: the slope that a learner descends, and the scores that it is judged by.

// The logistic loss at one prediction, in forms that stay exact far from the boundary.
struct Logistic {
    slope: f32,
    loss: f32,
    curvature: f32,
}

fn logistic(z: f32, y: f32) -> Logistic {
    let sign = y + y - 1.0;
    let margin = sign * z;
    let odds = exp(-min(abs(z), 87.0));
    let likely = 1.0 / (1.0 + odds);
    let wrong = select(odds * likely, likely, margin < 0.0);
    // WGSL bounds only the absolute error of log near 1, so small odds take a series.
    let series = odds * (1.0 - odds * (0.5 - odds * (1.0 / 3.0 - odds * 0.25)));
    let ln_1p = select(log(1.0 + odds), series, odds < 0.03);
    return Logistic(-sign * wrong, ln_1p - min(margin, 0.0), odds * likely * likely);
}

// Writes the loss's derivative in each prediction, and returns the row's scores.
fn assess() -> vec3f {
#if loss == "logistic"
    let fit = logistic(predictions[0], wanted(0u));
    slopes[0] = fit.slope;
    return vec3f(fit.loss, select(1.0 - wanted(0u), wanted(0u), predictions[0] > 0.0), 0.0);
#elif loss == "softmax"
    var top = predictions[0];
    var hit = wanted(0u);
    var own = 0.0;
  #for o in outputs
    hit = select(hit, wanted({{o}}u), top < predictions[{{o}}]);
    top = max(top, predictions[{{o}}]);
    own = fma(predictions[{{o}}], wanted({{o}}u), own);
  #endfor
    var total = 0.0;
  #for o in outputs
    slopes[{{o}}] = exp(max(predictions[{{o}}] - top, -87.0));
    total += slopes[{{o}}];
  #endfor
    let share = 1.0 / total;
  #for o in outputs
    slopes[{{o}}] = fma(slopes[{{o}}], share, -wanted({{o}}u));
  #endfor
    return vec3f(log(total) + (top - own), hit, 0.0);
#else
    var scores = vec3f();
  #for o in outputs
    {
        let error = predictions[{{o}}] - wanted({{o}}u);
        let shown = error{{" * unit(%du)"|format(o) if outputs|length > 1 else ""}};
    #if loss == "huber"
        slopes[{{o}}] = clamp(error, -loss_shape, loss_shape);
    #elif loss == "quantile"
        slopes[{{o}}] = select(-loss_shape, 1.0 - loss_shape, error > 0.0);
    #else
        slopes[{{o}}] = error;
    #endif
        scores {{"=" if loop.first else "+="}} vec3f(shown * shown, abs(shown), slopes[{{o}}] * shown);
    }
  #endfor
    return scores;
#endif
}
