//! The GPU back end at its edges. These fail, and never skip, where there is no adapter.

use manyfit::*;

use crate::support::*;

fn gpu(options: GpuOptions) -> Placement {
    Placement { gpu: options, ..Backend::Gpu.into() }
}

#[test]
fn there_is_an_adapter() {
    assert!(!adapters().is_empty(), "install a GPU driver, or mesa-vulkan-drivers and libvulkan1");
}

#[test]
fn tiny_limits_split_the_state_and_change_no_bit() {
    let (data, axes) =
        (Data::new(Loss::Squared, 5, 150), "lr=log:1e-3:0.1:1500 window=log:9:900:700");
    let whole = all_bits(&data.run("sgd,rls", axes, Backend::Gpu));
    let by_bytes = GpuOptions::with_hooks(|hooks| hooks.max_buffer_bytes = Some(32 << 10));
    let by_workgroups = GpuOptions::with_hooks(|hooks| hooks.max_workgroups = Some(3));
    for options in [by_bytes, by_workgroups] {
        assert!(all_bits(&data.run("sgd,rls", axes, gpu(options.clone()))) == whole, "{options:?}");
    }
}

#[test]
fn teams_of_threads_follow_the_reference_with_and_without_subgroups() {
    let cases = [
        ("sgd", Loss::Squared, 4096, "lr=1e-5,1e-4 l2=0.01"),
        ("adam", Loss::Softmax, 101, "lr=1e-3,1e-2"),
        ("autostep", Loss::Squared, 130, "lr=1e-3,1e-2"),
        ("rls", Loss::Squared, 37, "forgetting=0.99,1 prior_variance=1"),
        ("kalman", Loss::Squared, 21, "process_noise=1e-4,1e-2"),
        ("laplace", Loss::Logistic, 17, "prior_variance=0.5,2 batch=8 covariance=diagonal"),
    ];
    for (family, loss, features, axes) in cases {
        let data = Data::new(loss, features, 90);
        let reference = data.run(family, axes, Backend::Reference);
        assert_follows(&data.run(family, axes, Backend::Cpu), &reference, "cpu");
        for without_subgroups in [false, true] {
            let placement =
                gpu(GpuOptions::with_hooks(|hooks| hooks.without_subgroups = without_subgroups));
            assert_follows(&data.run(family, axes, placement), &reference, without_subgroups);
        }
    }
}

#[test]
fn a_stream_past_a_drivers_loop_limit_is_learned_whole() {
    let data = Data::new(Loss::Squared, 2, 150_000);
    let [gpu, reference] =
        [Backend::Gpu, Backend::Reference].map(|on| data.run("sgd", "lr=0.01", on));
    assert_follows(&gpu, &reference, "150,000 rows");
}

#[test]
fn a_million_learners_run_on_cpu_and_gpu() {
    let data = Data::new(Loss::Squared, 2, 60);
    let ends = data.run("sgd", "lr=1e-3,0.1", Backend::Reference);
    for backend in FAST {
        let results = data.run("sgd", "lr=log:1e-3:0.1:1000000", backend);
        let found = [results.loss(0), results.loss(999_999)];
        assert_near(&found, &[ends.loss(0), ends.loss(1)], 1e-4, backend);
    }
}

#[test]
fn auto_never_picks_a_software_adapter() {
    let placement = Placement { expected_rows: Some(1 << 31), ..Placement::default() };
    let sweep = Data::new(Loss::Squared, 8, 1).start("sgd", "lr=log:1e-3:1:10000", placement);
    assert!(!sweep.device().software);
}
