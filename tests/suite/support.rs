//! Data, runs and comparisons that the tests share.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use manyfit::*;
pub use manyfit::{data::*, hardware::*, outcome::*, runs::*, search::*};

pub const BACKENDS: [Backend; 3] = [Backend::Reference, Backend::Cpu, Backend::Gpu];
pub const FAST: [Backend; 2] = [Backend::Cpu, Backend::Gpu];

#[derive(Clone)]
pub struct Data {
    pub task: Task,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Data {
    /// A drifting stream with targets that suit `loss`.
    pub fn new(loss: Loss, features: usize, rows: u64) -> Self {
        let Generated { x, mut y, .. } =
            Stream { rows, features, ..Stream::new(StreamKind::Drift) }.generate();
        let mut task = Task::regression(features);
        if loss.classifies() {
            let cuts: &[f64] = if loss == Loss::Logistic { &[0.0] } else { &[-0.7, 0.7] };
            task = Task::classification(features, cuts.len() + 1);
            y.iter_mut().for_each(|y| *y = cuts.partition_point(|cut| cut < y) as f64);
        }
        Self { task: Task { loss, burn_in: 20, ..task }, x, y }
    }

    /// A stream as it is: no scaling, no intercept, every row scored.
    pub fn plain(stream: &Stream) -> Self {
        let Generated { x, y, .. } = stream.generate();
        let task = match stream.kind {
            StreamKind::Classes => Task::classification(stream.features, 2),
            _ => Task::regression(stream.features),
        };
        Self { task: Task { scale: Scale::None, intercept: false, burn_in: 0, ..task }, x, y }
    }

    pub fn len(&self) -> usize {
        self.y.len() / self.task.targets
    }

    pub fn rows(&self, from: usize, to: usize) -> Rows<'_> {
        let (features, targets, to) = (self.task.features, self.task.targets, to.min(self.len()));
        Rows::new(&self.x[from * features..to * features], &self.y[from * targets..to * targets])
    }

    pub fn each(&self) -> impl Iterator<Item = (&[f64], f64)> + Clone {
        self.x.chunks(self.task.features).zip(self.y.iter().copied())
    }

    /// `axes` are separated by spaces.
    pub fn start(&self, families: &str, axes: &str, placement: impl Into<Placement>) -> Sweep {
        let (families, axes): (Vec<_>, Vec<_>) =
            (families.split(',').collect(), axes.split_whitespace().collect());
        Sweep::new(Grid::parse(&self.task, &families, &axes).unwrap(), placement).unwrap()
    }

    pub fn run(&self, families: &str, axes: &str, placement: impl Into<Placement>) -> Results {
        let mut sweep = self.start(families, axes, placement);
        sweep.learn(self.rows(0, self.len())).unwrap();
        sweep.finish().unwrap()
    }
}

pub fn stationary(features: usize, rows: u64) -> Stream {
    Stream { rows, features, ..Stream::new(StreamKind::Stationary) }
}

/// Every number that a learner reports, as bits.
pub fn bits(results: &Results, learner: usize) -> Vec<u64> {
    let sd = results.weights_sd(learner).unwrap_or_default();
    let all = [results.scores(learner), &results.curve(learner), results.weights(learner), sd];
    all.concat().into_iter().map(f64::to_bits).chain(results.diverged_at(learner)).collect()
}

pub fn all_bits(results: &Results) -> Vec<Vec<u64>> {
    (0..results.grid.learners()).map(|learner| bits(results, learner)).collect()
}

/// The distance is within `tolerance` of the length of `wanted`. A NaN fails.
#[track_caller]
pub fn assert_near(found: &[f64], wanted: &[f64], tolerance: f64, what: impl std::fmt::Debug) {
    assert_eq!(found.len(), wanted.len(), "{what:?}");
    let distance = found.iter().zip(wanted).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    let close = distance <= tolerance * dot(wanted, wanted).sqrt();
    assert!(close, "{what:?}: found {found:?}, wanted {wanted:?}");
}

/// Every learner's scores, curve and linear weights follow the reference's.
#[track_caller]
pub fn assert_follows(found: &Results, reference: &Results, what: impl std::fmt::Debug) {
    const TOLERANCE: f64 = 1e-3;
    assert_eq!(found.grid.learners(), reference.grid.learners());
    for learner in 0..found.grid.learners() {
        let what = (&what, found.grid.describe(learner));
        for (score, name) in reference.score_names.iter().enumerate() {
            let [found, wanted] = [found, reference].map(|results| results.scores(learner)[score]);
            assert_near(&[found], &[wanted], TOLERANCE, (&what, name));
        }
        assert_near(&found.curve(learner), &reference.curve(learner), TOLERANCE, &what);
        assert_near(found.weights(learner), reference.weights(learner), TOLERANCE, &what);
        let [sd, wanted] = [found, reference].map(|r| r.weights_sd(learner).unwrap_or_default());
        assert_near(sd, wanted, TOLERANCE, &what);
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub type Matrix = Vec<Vec<f64>>;

pub fn identity(size: usize, scale: f64) -> Matrix {
    (0..size).map(|i| (0..size).map(|j| if i == j { scale } else { 0.0 }).collect()).collect()
}

pub fn add_outer(matrix: &mut Matrix, scale: f64, x: &[f64]) {
    for (row, left) in matrix.iter_mut().zip(x) {
        row.iter_mut().zip(x).for_each(|(cell, right)| *cell += scale * left * right);
    }
}

pub fn times(matrix: &Matrix, x: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| dot(row, x)).collect()
}

/// Gauss–Jordan, for a positive definite matrix.
pub fn inverse(mut matrix: Matrix) -> Matrix {
    let size = matrix.len();
    for pivot in 0..size {
        let scale = 1.0 / std::mem::replace(&mut matrix[pivot][pivot], 1.0);
        matrix[pivot].iter_mut().for_each(|cell| *cell *= scale);
        let above = matrix[pivot].clone();
        for row in (0..size).filter(|&row| row != pivot) {
            let factor = std::mem::take(&mut matrix[row][pivot]);
            matrix[row].iter_mut().zip(&above).for_each(|(cell, above)| *cell -= factor * above);
        }
    }
    matrix
}

/// Least squares under a prior, with each row's weight falling by `fade` for each later row.
pub fn ridge(data: &Data, prior_variance: f64, fade: f64) -> Vec<f64> {
    let (size, rows) = (data.task.features, data.len() as i32);
    let (mut gram, mut moment) =
        (identity(size, fade.powi(rows) / prior_variance), vec![0.0; size]);
    for ((x, y), age) in data.each().zip((0..rows).rev()) {
        add_outer(&mut gram, fade.powi(age), x);
        moment.iter_mut().zip(x).for_each(|(sum, x)| *sum += fade.powi(age) * x * y);
    }
    times(&inverse(gram), &moment)
}

/// The command. `MANYFIT` names it where the tests run away from their build.
fn binary() -> std::ffi::OsString {
    std::env::var_os("MANYFIT").unwrap_or(env!("CARGO_BIN_EXE_manyfit").into())
}

/// A temporary folder in which to run the command.
pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.bytes(name)).unwrap()
    }

    /// One column of a CSV file.
    pub fn column(&self, file: &str, name: &str) -> Vec<String> {
        column(&self.text(file), name)
    }

    pub fn numbers(&self, file: &str, name: &str) -> Vec<f64> {
        self.column(file, name).iter().map(|cell| cell.parse().unwrap()).collect()
    }

    /// `words` are separated by spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(binary());
        command.current_dir(self.0.path()).args(words.split_whitespace());
        command
    }

    /// A line for `sh`, in which `$M` is the command.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.current_dir(self.0.path()).env("M", binary()).args(["-c", line]);
        command
    }

    /// Standard output and standard error of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, words: &str) -> (String, String) {
        let done = self.command(words).output().unwrap();
        let [out, err] = [done.stdout, done.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(done.status.success(), "{words}: {err}");
        (out, err)
    }

    /// What `run.json` would hold after a line for `sh` that starts a run.
    #[track_caller]
    pub fn record(&self, line: &str) -> serde_json::Value {
        let done =
            self.shell(&format!("{} --json", line.replace("manyfit ", "$M "))).output().unwrap();
        serde_json::from_slice(&done.stdout)
            .unwrap_or_else(|_| panic!("{line}: {}", String::from_utf8_lossy(&done.stderr)))
    }

    /// The command fails without a panic, and its message has each of `parts`.
    #[track_caller]
    pub fn fails(&self, words: &str, parts: &[&str]) {
        let done = self.command(words).output().unwrap();
        let message = String::from_utf8_lossy(&done.stderr);
        assert!(matches!(done.status.code(), Some(1 | 2)), "{words}: {:?} {message}", done.status);
        assert!(parts.iter().all(|part| message.contains(part)), "{words}: {message}");
    }
}

pub fn column(table: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let index = reader.headers().unwrap().iter().position(|header| header == name);
    let index = index.unwrap_or_else(|| panic!("no column {name} in {table}"));
    reader.records().map(|row| row.unwrap()[index].to_string()).collect()
}

pub fn npy(shape: &[u64], values: &[f64]) -> Vec<u8> {
    use npyz::WriterBuilder;
    let header = npyz::WriteOptions::<f64>::new()
        .default_dtype()
        .shape(shape)
        .writer(Vec::new())
        .write_header_only();
    [&header.unwrap()[..], bytemuck::cast_slice(values)].concat()
}

pub fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (key, bytes) in arrays {
        archive.start_file(format!("{key}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// `count` standard normal numbers.
pub fn noise(count: usize, seed: u64) -> Vec<f64> {
    Stream { seed, ..stationary(1, count as u64) }.generate().x
}

/// A CSV file of these columns, in which a NaN is an empty cell.
pub fn table(columns: &[(&str, &[f64])]) -> String {
    let cell = |value: f64| if value.is_nan() { String::new() } else { value.to_string() };
    let line = |row: usize| columns.iter().map(|column| cell(column.1[row])).collect::<Vec<_>>();
    let names = columns.iter().map(|column| column.0.to_string()).collect();
    let lines = std::iter::once(names).chain((0..columns[0].1.len()).map(line));
    lines.map(|cells: Vec<String>| cells.join(",") + "\n").collect()
}

/// The `text` or `command` of a run's finding on `topic`; empty if there is none.
pub fn finding<'a>(record: &'a serde_json::Value, topic: &str, part: &str) -> &'a str {
    let found = record["findings"].as_array().unwrap().iter().find(|own| own["topic"] == topic);
    found.map_or("", |own| own[part].as_str().unwrap())
}
