// Losses: the slope that a learner descends, and the scores that it is judged by.

// Writes the loss's derivative in each prediction, and returns the row's scores.
fn assess() -> vec3f {
#if loss == "logistic"
    let fit = logistic(predictions[0], wanted(0u));
    slopes[0] = fit.slope;
    return vec3f(fit.loss, select(1.0 - wanted(0u), wanted(0u), predictions[0] > 0.0), 0.0);
#elif loss == "softmax"
    var top = predictions[0];
    var hit = wanted(0u);
    var true_logit = 0.0;
  #for o in outputs
    hit = select(hit, wanted({{o}}u), top < predictions[{{o}}]);
    top = max(top, predictions[{{o}}]);
    true_logit = fma(predictions[{{o}}], wanted({{o}}u), true_logit);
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
    return vec3f(log(total) + (top - true_logit), hit, 0.0);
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
