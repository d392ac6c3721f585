//! Any bytes as an input file: delimited text, LIBSVM, `.npy` or `.npz`.

#![no_main]

use manyfit::{Backend, Input, Options, Spec};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, content)) = bytes.split_first() else { return };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), content).unwrap();
    let mut spec = Spec::new(Input::File(file.path().into()), ["0", "y"][usize::from(choice & 1)]);
    (spec.learners, spec.axes, spec.backend) =
        (vec!["sgd".into()], vec!["lr=0.1".into()], Backend::Reference);
    spec.columns.one_hot.extend((choice & 2 != 0).then(|| "1".into()));
    let _ = manyfit::run(&spec, Options { second_pass: false, ..Options::default() });
});
