// A Kalman filter whose state is the weights, as a random walk.

#include "math/factored.wgsl"

fn learn() -> bool {
#if options.process_noise
    diffuse(process_noise);
#endif
    correct(measure(noise_variance * row_inverse_weight()));
    return ONWARD;
}
