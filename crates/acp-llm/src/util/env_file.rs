//! Reads `.env` files as the Node programs that own them do. Rust's dotenv crates follow the shell
//! instead: they expand the `$` in a password, and refuse spaces and Windows paths.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::text_file;
use crate::types::Result;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*(?:=|:[ \t])[ \t]*";
    let value = r#"(?:"((?:\\"|[^"])*)"|'([^']*)'|`([^`]*)`|([^#\n]*))[ \t]*(?:#.*)?$"#;
    Regex::new(&format!("(?m){name}{value}")).expect("the pattern is valid")
});

pub(crate) fn read(path: &Path) -> Result<BTreeMap<String, String>> {
    let text = text_file::read(path)?.replace("\r\n", "\n").replace('\r', "\n");
    let variables = ASSIGNMENT.captures_iter(&text).map(|found| {
        let group = |index| found.get(index).map(|it| it.as_str());
        let value = match (group(2), group(3).or(group(4))) {
            (Some(escaped), _) => escaped.replace("\\n", "\n").replace("\\r", "\r"),
            (_, Some(verbatim)) => verbatim.into(),
            _ => group(5).unwrap_or_default().trim().into(),
        };
        (found[1].to_owned(), value)
    });
    Ok(variables.collect())
}
