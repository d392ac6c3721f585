//! The modules import one way only, in the order of the table in `docs/architecture.md`.

use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The names in the first column of the page's first table, from the top.
fn listed_modules() -> Vec<String> {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("|---")).skip(1);
    let cells = table.map_while(|line| line.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The top-level names that `code` reaches. It is `depth` modules below the crate's root.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let lines = code.lines().take_while(|line| *line != "mod tests {");
    let code: String = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let name = |path: &str| {
        path.trim_start()
            .chars()
            .take_while(|letter| letter.is_alphanumeric() || *letter == '_')
            .collect()
    };
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let mut nesting = 0;
        for (at, letter) in path.char_indices() {
            nesting += i32::from(letter == '{') - i32::from(letter == '}');
            if nesting == 1 && "{,".contains(letter) {
                names.push(name(&path[at + 1..]));
            } else if nesting == 0 {
                break;
            }
        }
        names.push(name(path));
    }
    names.retain(|name: &String| !name.is_empty());
    names
}

#[test]
fn every_way_of_writing_an_import_is_seen() {
    let code = "use crate::run::Run;\nuse crate::{limits, cli::{a, b}};\n// crate::no\nsuper::super::tape::x(); super::y()";
    assert_eq!(imports(code, 2), ["run", "limits", "cli", "tape"]);
}

#[test]
fn a_module_imports_only_those_listed_above_it() {
    let order = listed_modules();
    let source = root().join("src");
    let mut checked = 0;
    for file in files_under(&source)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|end| end == "rs"))
    {
        let relative = file.strip_prefix(&source).unwrap().with_extension("");
        let parts: Vec<&str> = relative
            .iter()
            .map(|part| part.to_str().unwrap())
            .filter(|part| *part != "mod")
            .collect();
        if ["lib", "main"].contains(&parts[0]) {
            continue;
        }
        let place = order
            .iter()
            .position(|name| name == parts[0])
            .unwrap_or_else(|| panic!("{} is not on the page", parts[0]));
        for name in imports(&std::fs::read_to_string(&file).unwrap(), parts.len()) {
            assert!(
                order[..=place].contains(&name),
                "{} imports {name}, which is not above it",
                file.display()
            );
            checked += 1;
        }
    }
    assert!(checked > 300, "{checked}");
}
