//! Tests that keep the manual's reference in step with the code, and write the generated parts.

mod commands;
mod keys;
mod profiles;
mod rpc;

use std::fs;
use std::path::{Path, PathBuf};

use similar::TextDiff;

const UPDATE: &str = "UPDATE_MANUAL=1 cargo test --workspace --bin acp-llm";

fn path_of(page: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference").join(page)
}

/// The text of a reference page, with Unix line ends however git checked it out.
fn read(page: &str) -> String {
    fs::read_to_string(path_of(page)).unwrap().replace("\r\n", "\n")
}

/// Fails unless each named block of the page holds its text. With `UPDATE_MANUAL`, writes it there.
fn check_blocks(page: &str, blocks: &[(&str, String)]) {
    let committed = read(page);
    let mut wanted = committed.clone();
    for (name, text) in blocks {
        let start = format!("<!-- generated:{name} -->\n");
        let end = format!("<!-- /generated:{name} -->");
        let (before, rest) = wanted.split_once(&start).expect("the page has the start marker");
        let (_, after) = rest.split_once(&end).expect("the page has the end marker");
        wanted = format!("{before}{start}{}\n{end}{after}", text.trim());
    }
    check_file(page, &committed, &wanted);
}

fn check_file(page: &str, committed: &str, wanted: &str) {
    if wanted == committed {
        return;
    }
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        return fs::write(path_of(page), wanted).unwrap();
    }
    let diff = TextDiff::from_lines(committed, wanted).unified_diff().to_string();
    panic!("docs/reference/{page} differs from the code:\n{diff}\nTo regenerate it, run: {UPDATE}");
}

/// One row of a Markdown table.
fn row(cells: &[&str]) -> String {
    let cells: Vec<_> = cells.iter().map(|it| it.replace('\n', " ").replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// The first two lines of a Markdown table.
fn table_header(names: &[&str]) -> String {
    row(names) + &row(&vec!["---"; names.len()])
}
