// A covariance held as P = U D Uᵀ, with U unit upper triangular and D diagonal.
// A thread holds the rows of U, and the entries of D, of its own features.

// P x, as it was before the last measure.
var<private> gain: array<f32, {{owned|length}}>;

// Bierman's update for a measurement of x · w with variance `noise`. Returns 1 / (noise + xᵀPx).
fn measure(noise: f32) -> f32 {
    // f = Uᵀx and v = D f, each entry on the thread that owns its feature.
    var f: array<f32, {{owned|length}}>;
#for adjacent in columns|batch(team.shuffled)
    f[{{adjacent[0].k}}] += team_scatter({{adjacent[0].j}}u, array<f32, {{team.shuffled}}>(
  #for column in adjacent
        0.0{% for cell in column.cells %} + upper[{{cell}}] * x[{{loop.index0}}]{% endfor %},
  #endfor
        {{"0.0, " * (team.shuffled - adjacent|length)}}
    ));
#endfor
    team_sync();
#for k in owned
    let f{{k}} = x[{{k}}] + team_gather({{k}}u, f[{{k}}]);
    let fv{{k}} = team_offer({{k}}u, vec2f(f{{k}}, diagonal[{{k}}] * f{{k}}));
    gain[{{k}}] = 0.0;
    var shrink{{k}} = 1.0;
#endfor
    team_sync();

    var alpha = noise;
    var inverse = 1.0 / noise;
#for column in columns
    {
        let fv = team_take({{column.j}}u, fv{{column.k}});
        let p = -fv.x * inverse;
        let before = alpha;
        alpha = fma(fv.x, fv.y, before);
        inverse = 1.0 / alpha;
  #for cell in column.cells
        let u{{loop.index0}} = upper[{{cell}}];
        upper[{{cell}}] = fma(gain[{{loop.index0}}], p, u{{loop.index0}});
        gain[{{loop.index0}}] = fma(u{{loop.index0}}, fv.y, gain[{{loop.index0}}]);
  #endfor
        gain[{{column.k}}] = select(gain[{{column.k}}], fv.y, owns({{column.j}}u));
        shrink{{column.k}} = select(shrink{{column.k}}, before * inverse, owns({{column.j}}u));
    }
#endfor
#for k in owned
    diagonal[{{k}}] *= shrink{{k}};
#endfor
    return inverse;
}

// Moves each output's weights by the gain of the last measure, which returned `inverse`.
fn correct(inverse: f32) {
#for o in outputs
    let change{{o}} = -slopes[{{o}}] * inverse;
  #for k in owned
    weights[{{o * owned|length + k}}] = fma(change{{o}}, gain[{{k}}], weights[{{o * owned|length + k}}]);
  #endfor
#endfor
}

#if options.process_noise is defined and options.process_noise
// P += variance · I, as one Agee–Turner update along each axis.
fn diffuse(variance: f32) {
    for (var axis = 0u; axis < FEATURES; axis++) {
        var c = variance;
  #for k in owned
        var a{{k}} = select(0.0, 1.0, feature({{k}}u) == axis);
  #endfor
        team_sync();
  #for column in columns|reverse
        if axis >= {{column.j}}u {
            let sd = team_broadcast({{column.j}}u, vec2f(a{{column.k}}, diagonal[{{column.k}}]));
            let weighted = c * sd.x;
            let after = fma(weighted, sd.x, sd.y);
            let inverse = 1.0 / after;
            let beta = weighted * inverse;
            c *= sd.y * inverse;
            diagonal[{{column.k}}] = select(diagonal[{{column.k}}], after, owns({{column.j}}u));
            // Cleared once used, so that the cells on and below the diagonal stay 0.
            a{{column.k}} = select(a{{column.k}}, 0.0, owns({{column.j}}u));
    #for cell in column.cells
            a{{loop.index0}} = fma(upper[{{cell}}], -sd.x, a{{loop.index0}});
            upper[{{cell}}] = fma(a{{loop.index0}}, beta, upper[{{cell}}]);
    #endfor
        }
  #endfor
    }
}
#endif

#if options.covariance is defined and options.covariance == "diagonal"
// The diagonal of P, written to `gain`.
fn marginals() {
    team_sync();
  #for k in owned
    gain[{{k}}] = diagonal[{{k}}];
    let d{{k}} = team_offer({{k}}u, vec2f(diagonal[{{k}}]));
  #endfor
    team_sync();
  #for column in columns
    {
        let d = team_take({{column.j}}u, d{{column.k}}).x;
    #for cell in column.cells
        gain[{{loop.index0}}] = fma(upper[{{cell}}] * upper[{{cell}}], d, gain[{{loop.index0}}]);
    #endfor
    }
  #endfor
}
#endif
