//! Seeded property tests of the readers and the `-p` grammar.

use manyfit::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

const FILE: &str = "some-input";

fn config() -> Config {
    Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn sweep(content: &[u8], target: &str) -> Result<Run> {
    let desk = Desk::new();
    desk.write(FILE, content);
    let spec = Spec {
        learners: vec!["sgd".into()],
        axes: vec!["lr=0.1".into()],
        loss: Some(Loss::Squared),
        ..Spec::new(Input::File(desk.path(FILE)), target)
    };
    run(&spec, Options::default())
}

fn rates(axis: &str) -> Result<Vec<f64>> {
    let grid = Grid::parse(&Task::regression(1), &["sgd"], &[axis])?;
    Ok((0..grid.learners()).filter_map(|learner| grid.settings(learner).number("lr")).collect())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn text_in_any_dialect_reads_as_the_array_does(
        rows in prop::collection::vec(prop::array::uniform3(-1e6..1e6f64), 5..40),
        between in prop::sample::select(vec![",", ";", "\t", " ", ", ", "|"]),
        end in prop::sample::select(vec!["\n", "\r\n", "\n\n"]),
        exponents: bool,
    ) {
        let cell = |value: f64| if exponents { format!("{value:E}") } else { value.to_string() };
        let lines: String = rows.iter().map(|row| row.map(cell).join(between) + end).collect();
        let text = sweep(format!("a{between}b{between}y{end}{lines}").as_bytes(), "y").unwrap();
        let array = sweep(&npy(&[rows.len() as u64, 3], &rows.concat()), "2").unwrap();
        prop_assert_eq!(bits(&text.results, 0), bits(&array.results, 0));
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_by_name(
        kind in 0..4usize,
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6),
        kept in any::<prop::sample::Index>(),
        cut: bool,
    ) {
        let values: Vec<f64> = (0..24).map(f64::from).collect();
        let (mut content, target) = [
            (b"a,b,y\n1,2.5,3\n4,\"5\",6\n7,,9\n1e3,2,3\n".to_vec(), "y"),
            (b"1 1:0.5 3:2\n-1 2:1e-3\n2 1:1 2:2 3:3\n".to_vec(), "label"),
            (npy(&[8, 3], &values), "2"),
            (npz(&[("x", npy(&[8, 2], &values[..16])), ("y", npy(&[8], &values[16..]))]), "y"),
        ][kind].clone();
        for (place, byte) in damage {
            *place.get_mut(&mut content) = byte;
        }
        content.truncate(if cut { kept.index(content.len()) } else { content.len() });
        match sweep(&content, target) {
            Ok(run) => prop_assert!(run.results.rows > 0),
            Err(error) => {
                let message = error.to_string();
                let names_target = message.contains(&format!("\"{target}"));
                prop_assert!(message.contains(FILE) || names_target, "{message}");
            }
        }
    }

    #[test]
    fn a_range_has_its_count_and_ends_and_keeps_its_order(
        log: bool, from in 1e-9..1e3f64, to in 1e-9..1e3f64, count in 2..200usize,
    ) {
        let found = rates(&format!("lr={}:{from}:{to}:{count}", if log { "log" } else { "lin" })).unwrap();
        prop_assert_eq!((found.len(), found[0], found[count - 1]), (count, from, to));
        prop_assert!(found.windows(2).all(|pair| (pair[1] - pair[0]) * (to - from) >= 0.0));
    }

    #[test]
    fn a_list_reads_back_exactly(values in prop::collection::vec(0.0..1e15f64, 1..20)) {
        let list: Vec<String> = values.iter().map(f64::to_string).collect();
        prop_assert_eq!(rates(&format!("lr={}", list.join(","))).unwrap(), values);
    }

    #[test]
    fn any_axis_gives_rates_in_range_or_an_error(axis in "(lr|batch|hidden|x)?=?(log:|lin:)?([-0-9.e]{0,4}(inf|nan|all|x)?[:,]?){0,4}") {
        match rates(&axis) {
            Ok(found) => prop_assert!(!found.is_empty() && found.iter().all(|lr| (0.0..=1e15).contains(lr))),
            Err(error) => prop_assert!(matches!(error, Error::Invalid(_))),
        }
    }
}

#[test]
fn a_number_is_written_in_its_shortest_form() {
    let numbers = [0.0, -3.0, 0.1, 1e-7, 9e15, 1e16, -2.5e300, f64::INFINITY];
    let texts = numbers.map(|number| Value::Number(number).to_string());
    assert_eq!(texts, ["0", "-3", "0.1", "1e-7", "9000000000000000", "1e16", "-2.5e300", "inf"]);
}
