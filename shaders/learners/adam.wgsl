{# Adam: w −= ηₜ · m̂ / (√v̂ + epsilon), with both running means bias-corrected. #}
#extends "learners/gradient.wgsl"

#block declare
// The bias corrections, moved from each weight to the rate and epsilon.
var<private> boost: f32;
var<private> least_root: f32;
#endblock

#block tick
    // 1 − βᵗ, kept as a running mean of ones, which has no cancellation.
    mass1 = fma(share1, 1.0 - mass1, mass1);
    mass2 = fma(share2, 1.0 - mass2, mass2);
    let root = sqrt(mass2);
    boost = root / mass1;
    least_root = epsilon * root;
#endblock

#block descend
    let gradient = scale * unscaled;
    let m = fma(share1, gradient - mean[i], mean[i]);
    let v = fma(share2 * gradient, gradient, fma(mean_square[i], -share2, mean_square[i]));
    mean[i] = m;
    mean_square[i] = v;
    weights[i] = fma(m / (sqrt(v) + least_root), -rate * boost, weights[i]);
#endblock
