// What a network's units compute: activations, and the Gaussian output.

// The value and its derivative.
fn activate(z: f32) -> vec2f {
#if network.activation == "silu"
    let sigmoid = logistic(z, 0.0);
    return vec2f(z * sigmoid.slope, fma(z, sigmoid.curvature, sigmoid.slope));
#elif network.activation == "relu"
    return vec2f(select(z, 0.0, z < 0.0), select(0.0, 1.0, z > 0.0));
#else
    let sigmoid = logistic(z + z, 0.0);
    return vec2f(sigmoid.slope + sigmoid.slope - 1.0, sigmoid.curvature * 4.0);
#endif
}

// The softly bounded log-variance, and its derivative in the raw one.
fn log_variance(raw: f32) -> vec2f {
    let least = {{log_variance[0]}};
    let most = {{log_variance[1]}};
    // Against the label 0, the logistic loss is softplus and its slope the sigmoid.
    let upper = logistic(most - raw, 0.0);
    let lower = logistic(most - upper.loss - least, 0.0);
    return vec2f(least + lower.loss, upper.slope * lower.slope);
}

// The negative log-likelihood's derivatives in the mean and in the raw log-variance.
fn gaussian_slopes(error: f32, raw: f32) -> vec2f {
    let bounded = log_variance(raw);
    let slope = error * exp(-bounded.x);
    return vec2f(slope, fma(slope, -error, 1.0) * 0.5 * bounded.y);
}
