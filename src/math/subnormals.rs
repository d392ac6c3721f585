//! Flushing subnormal numbers to zero, as GPUs do. State that decays once a feature falls to zero
//! would otherwise end among them, where x86 processors are several times slower.

/// Runs `work` with this thread's subnormal inputs and results taken as zero.
#[cfg(target_arch = "x86_64")]
pub fn flushed(work: impl FnOnce()) {
    use std::arch::asm;

    /// MXCSR's flush-to-zero and denormals-are-zero bits.
    const FLUSH: u32 = 1 << 15 | 1 << 6;

    fn set(mode: u32) {
        // SAFETY: only those two bits ever change. Rust assumes that they are clear, and so may fold
        // a constant to a subnormal number where the processor would give 0. No index depends on one.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack)) };
    }

    struct Restore(u32);

    impl Drop for Restore {
        fn drop(&mut self) {
            set(self.0);
        }
    }

    /// Keeps arithmetic from moving across the change of mode.
    #[inline(never)]
    fn call(work: impl FnOnce()) {
        work();
    }

    let mut before = Restore(0);
    // SAFETY: it writes four bytes, to `before`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut before.0, options(nostack)) };
    set(before.0 | FLUSH);
    call(work);
}

#[cfg(not(target_arch = "x86_64"))]
pub fn flushed(work: impl FnOnce()) {
    work();
}

#[cfg(target_arch = "x86_64")]
#[test]
fn subnormal_numbers_are_flushed_only_inside() {
    use std::hint::black_box;
    let halved = || black_box(black_box(f32::MIN_POSITIVE) * 0.5).to_bits();
    flushed(|| assert_eq!(halved(), 0));
    assert_ne!(halved(), 0);
}
