//! Keeps the library's imports going one way: down the list of modules in `lib.rs`.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// From the top.
fn layers() -> Vec<String> {
    let root = fs::read_to_string(source().join("lib.rs")).unwrap();
    root.lines()
        .filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'))
        .map(Into::into)
        .collect()
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect()
}

/// The paths in `code` that leave its layer other than downwards. A path through the crate's root
/// hides its layer, and so counts. `depth` is how many modules lie between the code and its layer.
fn wrong_paths(code: &str, allowed: &[String], depth: usize) -> Vec<String> {
    let path = Regex::new(r"\bcrate::(\w+|\{|\*)|\b((?:super::)+)").unwrap();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let is_wrong = |found: &regex_lite::Captures<'_>| match found.get(1) {
        Some(name) => !allowed.iter().any(|layer| layer == name.as_str()),
        None => found[2].matches("super").count() > depth,
    };
    lines.filter(|line| path.captures_iter(line).any(|it| is_wrong(&it))).map(Into::into).collect()
}

#[test]
fn each_layer_imports_only_from_those_below_it() {
    let (layers, mut wrong) = (layers(), Vec::new());
    for (rank, layer) in layers.iter().enumerate() {
        let folder = source().join(layer);
        for file in rust_files(&folder) {
            let inside = file.strip_prefix(&folder).unwrap();
            let depth = inside.components().count() - usize::from(inside.ends_with("mod.rs"));
            let paths = wrong_paths(&fs::read_to_string(&file).unwrap(), &layers[rank..], depth);
            wrong.extend(paths.iter().map(|line| format!("{layer}/{}: {line}", inside.display())));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn every_source_file_lies_in_a_layer() {
    let entries = fs::read_dir(source()).unwrap();
    let mut found: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    let mut expected = [layers(), vec!["lib.rs".into()]].concat();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn the_check_sees_each_way_to_import_upwards() {
    let allowed = ["types".to_owned()];
    for line in [
        "use crate::pool::Pool;",
        "use crate::{Pool};",
        "crate::Pool::new()",
        "use crate::*;",
        "use super::super::pool;",
    ] {
        assert_eq!(wrong_paths(line, &allowed, 1), [line]);
    }
    assert_eq!(wrong_paths("use crate::types::Error;\nuse super::Error;", &allowed, 1), [""; 0]);
}
