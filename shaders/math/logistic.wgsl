// The logistic loss at one prediction, in forms that stay exact far from the boundary.

struct Logistic {
    slope: f32,
    loss: f32,
    curvature: f32,
}

fn logistic(z: f32, y: f32) -> Logistic {
    let sign = y + y - 1.0;
    let margin = sign * z;
    let odds = exp(-min(abs(z), 87.0));
    let likely = 1.0 / (1.0 + odds);
    let wrong = select(odds * likely, likely, margin < 0.0);
    // WGSL bounds only the absolute error of log near 1, so small odds take a series.
    let series = odds * (1.0 - odds * (0.5 - odds * (1.0 / 3.0 - odds * 0.25)));
    let ln_1p = select(log(1.0 + odds), series, odds < 0.03);
    return Logistic(-sign * wrong, ln_1p - min(margin, 0.0), odds * likely * likely);
}
