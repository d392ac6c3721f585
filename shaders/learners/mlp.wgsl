// A multilayer perceptron. The drivers run its passes and sum its gradient; this is its update.

#include "learners/" ~ options.optimizer ~ ".wgsl"

// What multiplies the summed gradient, whose squared length is `squares` if it is clipped.
fn gradient_scale(squares: f32) -> f32 {
    let scale = 1.0 / f32(batch_rows());
#if options.clip
    return min(scale, clip / max(sqrt(squares), 1e-20));
#else
    return scale;
#endif
}

// Steps the parameter at hand.
fn learn(rate: f32, scale: f32) {
#if options.weight_decay
    weights[0] = fma(weights[0], -rate * weight_decay, weights[0]);
#endif
    descend(0u, rate, scale, gradient_sum[0]{{" + l2 / scale * weights[0]" if options.l2 else ""}});
    gradient_sum[0] = 0.0;
}
