{# Adam: w −= ηₜ · m̂ / (√v̂ + epsilon), with both running means bias-corrected. #}
#extends "learners/gradient.wgsl"

#block tick
    // 1 − βᵗ, kept as a running mean of ones, which has no cancellation.
    mass1 = fma(share1, 1.0 - mass1, mass1);
    mass2 = fma(share2, 1.0 - mass2, mass2);
    let root = sqrt(mass2);
    let boost = root / mass1;
    let floor = epsilon * root;
#endblock

#block descend
            let gradient = scale * unscaled;
            let m = fma(share1, gradient - mean[{{i}}], mean[{{i}}]);
            let v = fma(share2 * gradient, gradient, fma(mean_square[{{i}}], -share2, mean_square[{{i}}]));
            mean[{{i}}] = m;
            mean_square[{{i}}] = v;
            weights[{{i}}] = fma(m / (sqrt(v) + floor), -rate * boost, weights[{{i}}]);
#endblock
