//! One specification behind every interface: its seed, its comparison, and the memory that it needs.

use manyfit::options::Argument;
use manyfit::*;

use crate::support::*;

#[test]
fn the_seed_changes_everything_random_and_is_the_setting_of_the_same_number() {
    let desk = Desk::new();
    let commands = [
        ("sweep stream:drift,rows=400 --learner mlp -p hidden=4", "mse"),
        ("sweep stream:drift,rows=400 --learner sgd -p replay=fifo", "mse"),
        ("sweep stream:drift,rows=400 --learner sgd -p epochs=2 --holdout 0.2", "mse"),
        (
            "ensemble stream:pendulum,rows=400 --learner sgd -p replay=fifo --no-bootstrap",
            "test_mse",
        ),
        ("ensemble stream:pendulum,rows=400 --learner mlp -p hidden=4", "test_mse"),
    ];
    for (command, score) in commands {
        let scores = |flags: &str| {
            desk.ok(&format!("{command} {flags} --out run --overwrite"));
            desk.numbers("run/summary.csv", score)
        };
        let each = [scores(""), scores("--seed 1")].concat();
        assert!(each[0] != each[1], "{command}");
        assert_eq!(scores("-p seed=0,1"), each, "{command}");
    }
}

#[test]
fn a_printed_command_gives_the_same_specification() {
    let desk = Desk::new();
    desk.write(
        "data.csv",
        desk.ok("stream pendulum,rows=300").0.replace(',', ";").replace('.', ","),
    );
    let reading = "--delimiter ; --decimal , --skip-lines 0 --header --missing=-999,x --encoding utf-8 --keep-order --rows 5: --seed 4";
    let commands = [
        "sweep data.csv --target velocity --features angle,torque --drop torque --one-hot episode --lags velocity=1-2 --poly 2 \
         --poly-of angle --burn-in 9 --scale running --loss huber --no-intercept --learner sgd -p lr=log:1e-3:0.1 --random 1",
        "ensemble data.csv --state angle,velocity --action torque --episode episode --angles angle --fourier 2 --length-scale 0.5 \
         --holdout 0.25 --heads 3 --no-bootstrap --early-stop --elites 2 --validation 0.2 --horizon 3 --rollouts 2 --learner rls -p forgetting=1",
    ];
    for command in commands {
        desk.ok(&format!("{command} {reading} --out first --overwrite"));
        let spec = Run::open(&desk.path("first")).unwrap().spec;
        let again =
            format!("{} --out again --overwrite", spec.command().replacen("manyfit", "$M", 1));
        assert!(desk.shell(&again).output().unwrap().status.success(), "{again}");
        let again = Run::open(&desk.path("again")).unwrap().spec;
        assert_eq!(Spec { axes: spec.axes.clone(), ..again }, spec);
    }
}

#[test]
fn an_error_names_the_option_and_the_command_spells_it_as_a_flag() {
    let mut spec = Spec::new("stream:drift".parse().unwrap(), "y");
    let refusal = spec.set("burn_in", &[Argument::Number(0.5)], &[]).unwrap_err().to_string();
    assert_eq!(refusal, "`burn_in` takes a whole number from 0, not \"0.5\"");
    assert!(
        spec.set("heads", &[Argument::Number(2.0)], &[])
            .unwrap_err()
            .to_string()
            .contains("of ensembles only")
    );
    assert_eq!(
        option_spelling::for_command(
            "`burn_in`, `missing=-9`, `header=false`, \"a `rows` \\\" `rows`\" or `manyfit devices`"
        ),
        "--burn-in, --missing=-9, --no-header, \"a `rows` \\\" `rows`\" or `manyfit devices`"
    );
}

#[test]
fn resuming_and_merging_compare_the_whole_specification() {
    let desk = Desk::new();
    let table = desk.ok("stream drift,rows=1500,features=3").0;
    desk.write("data.csv", &table);
    let sweep =
        "sweep data.csv --target y --features x0 --learner sgd -p lr=0.1,0.01 -p l2=0,1 --seed 2";
    desk.ok(&format!("{sweep} --out run"));
    desk.ok("sweep --resume run -p lr=1e-1,1e-2 -p l2=0,1 --target y");
    desk.fails("sweep --resume run -p lr=0.1,0.01", &["-p differs"]);
    desk.fails("sweep --resume run --seed 0", &["--seed differs"]);

    let ensemble = "ensemble stream:pendulum,rows=400 --learner rls -p forgetting=0.99,1";
    for (command, flag) in [
        (sweep, "--missing 7"),
        (sweep, "--scale none"),
        (ensemble, "--horizon 5"),
        (ensemble, "--rollouts 3"),
    ] {
        desk.ok(&format!("{command} --shard 0/2 --out a --overwrite"));
        desk.ok(&format!("{command} {flag} --shard 1/2 --out b --overwrite"));
        desk.fails("merge a b --out merged", &[flag.split(' ').next().unwrap(), "differs"]);
    }

    for part in ["--out whole", "--shard 0/2 --out a", "--shard 1/2 --out b"] {
        desk.ok(&format!("{sweep} --trace 3,0,1 {part} --overwrite"));
    }
    desk.ok("merge a b --out merged");
    assert!(desk.bytes("merged/traces.npy") == desk.bytes("whole/traces.npy"));
}

#[test]
#[cfg(target_os = "linux")]
fn whatever_would_outgrow_the_memory_is_refused_before_it_starts() {
    let desk = Desk::new();
    let column = npy(&[200_000], &stationary(1, 200_000).generate().x);
    desk.write("log.npz", npz(&[("observations", column.clone()), ("actions", column)]));
    let cases = [
        (
            "ensemble log.npz --learner rls --lags observations=1000 --holdout 0.1",
            "rows that they keep",
        ),
        (
            "ensemble log.npz --learner rls --rollouts 1000000 --horizon 10000",
            "rollouts of 10000 steps",
        ),
        ("ensemble log.npz --learner rls --rollouts 4000 --horizon 10000", "--rollouts"),
        (
            "ensemble log.npz --learner mlp -p hidden=512x512 --heads 200 --holdout 0.1 --early-stop",
            "200 learners or heads",
        ),
        (
            "sweep stream:drift,rows=50000 --learner sgd -p epochs=2 -p seed=lin:0:999:1000",
            "50000 rows",
        ),
    ];
    for (command, part) in cases {
        let done =
            desk.shell(&format!("ulimit -v 2097152; ulimit -t 20; $M {command}")).output().unwrap();
        let message = String::from_utf8_lossy(&done.stderr);
        assert!(
            done.status.code() == Some(1) && message.contains(part) && message.contains("GiB"),
            "{command}: {message}"
        );
    }
}
