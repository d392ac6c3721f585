// Recursive least squares: P ← (P − P x xᵀP / (λ + xᵀP x)) / λ; w −= P x e.
// Against wind-up, each Dⱼ is held to a bound, times the row's variance cap for that feature.

#include "math/factored.wgsl"

fn learn() -> bool {
    let inverse = measure(forgetting * row_inverse_weight());
    correct(inverse);
#for k in owned
    diagonal[{{k}}] = min(fma(diagonal[{{k}}], growth, diagonal[{{k}}]), bound * variance_cap({{k}}u));
#endfor

    mass = fma(mass, forgetting, 1.0);
    let share = 1.0 / mass;
#for o in outputs
    let square{{o}} = slopes[{{o}}] * slopes[{{o}}] * (forgetting * inverse);
    residual[{{o}}] = fma(share, square{{o}} - residual[{{o}}], residual[{{o}}]);
#endfor
    return ONWARD;
}
