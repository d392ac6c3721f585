// What multiplies the learning rate at update t, counted from 1.

fn schedule_factor(t: f32) -> f32 {
#if options.schedule == "constant"
    let factor = 1.0;
#elif options.schedule == "inverse"
    let factor = 1.0 / t;
#elif options.schedule == "inverse-sqrt"
    let factor = inverseSqrt(t);
#elif options.schedule == "power"
    let factor = exp(max(-power * log(fma(t, pace, 1.0)), -87.0));
#elif options.schedule == "exponential"
    let factor = exp(max(-t * pace, -87.0));
#elif options.schedule == "cosine"
    let half = cos(min(t * pace, 1.0) * radians(90.0));
    let factor = select(half * half, 0.0, t * pace >= 1.0);
#endif
#if options.warmup
    return factor * min(t * warmup_pace, 1.0);
#else
    return factor;
#endif
}
