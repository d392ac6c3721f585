{# Normalised least mean squares: w −= ηₜ · e · x / (epsilon + x · x). #}
#extends "learners/gradient.wgsl"

#block weigh
    return slope / (epsilon + row_energy());
#endblock
