{# Stochastic gradient descent: m = momentum · m + g; w −= ηₜ · m. #}
#extends "learners/gradient.wgsl"

#block descend
  #if options.momentum
    velocity[i] = fma(momentum, velocity[i], scale * unscaled);
    weights[i] = fma(velocity[i], -rate, weights[i]);
  #else
{{super()}}
  #endif
#endblock
