//! The fields that are wanted of each row, and how their names are recognised.

use std::collections::BTreeMap;

use crate::terminal::fit;

const LONGEST_LIST: usize = 200;

/// A row's text for each wanted name.
pub(crate) type Values = BTreeMap<String, String>;

pub(crate) struct Wanted {
    /// Those that every row must have.
    pub names: Vec<String>,
    /// None if the rows are to be numbered.
    pub id: Option<String>,
}

/// Where `wanted` is among `names`. Letter case and spaces count only if they tell two apart.
pub(super) fn position(names: &[String], wanted: &str) -> Result<Option<usize>, String> {
    let loosely = |name: &str| name.trim().to_lowercase();
    let mut found: Vec<_> = (0..names.len()).filter(|at| names[*at].trim() == wanted).collect();
    if found.is_empty() {
        let wanted = loosely(wanted);
        found.extend((0..names.len()).filter(|at| loosely(&names[*at]) == wanted));
    }
    match found[..] {
        [] | [_] => Ok(found.pop()),
        _ => Err(format!("has more than one field named {wanted:?}; rename the others")),
    }
}

/// Some names, for a message.
pub(super) fn listed(names: &[String]) -> String {
    let quoted: Vec<_> = names.iter().map(|name| format!("{:?}", name.trim())).collect();
    fit(&quoted.join(", "), LONGEST_LIST)
}
