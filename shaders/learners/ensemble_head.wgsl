// What makes a learner one head of an ensemble: its bootstrap, and its estimate of the noise.

#if bootstrap
#include "math/random.wgsl"

fn row_weight() -> f32 { return shared_weight() * bootstrap_count(u32(identity), row_place()); }
fn row_inverse_weight() -> f32 { return 1.0 / max(row_weight(), 1e-20); }
#else
fn row_weight() -> f32 { return shared_weight(); }
fn row_inverse_weight() -> f32 { return shared_inverse_weight(); }
#endif

// Takes the errors in `slopes` into each output's mean square.
fn track_noise() {
#if tracks_noise
    noise_rows = min(noise_rows + 1.0, 2.0 * {{noise_rows}});
    let share = 2.0 / (noise_rows + 1.0);
  #for o in outputs
    noise_mean[{{o}}] = fma(share, fma(slopes[{{o}}], slopes[{{o}}], -noise_mean[{{o}}]), noise_mean[{{o}}]);
  #endfor
#endif
}
