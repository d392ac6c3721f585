{# AdaGrad: w −= ηₜ · g / (√Σg² + epsilon). #}
#extends "learners/gradient.wgsl"

#block descend
    let gradient = scale * unscaled;
    square_sum[i] = fma(gradient, gradient, square_sum[i]);
    weights[i] = fma(gradient / (sqrt(square_sum[i]) + epsilon), -rate, weights[i]);
#endblock
