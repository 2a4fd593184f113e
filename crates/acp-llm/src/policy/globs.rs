//! Expands the globs in a command as its shell would, so that the names can be judged.

use std::path::Path;

use glob::Pattern;

use crate::util::shell::Word;

const MAX_NAMES: usize = 10_000;

/// A pattern that shells do not all read alike is left as it is.
pub(super) fn expand(words: &[Word], directory: &Path) -> Vec<Word> {
    let names_or_itself = |word: &Word| match word.is_pattern.then(|| names(&word.text, directory))
    {
        Some(Some(names)) => {
            names.into_iter().map(|text| Word { text, is_pattern: false }).collect()
        }
        _ => vec![word.clone()],
    };
    // The program's own name must be written out.
    words.iter().take(1).cloned().chain(words.iter().skip(1).flat_map(names_or_itself)).collect()
}

fn names(pattern: &str, directory: &Path) -> Option<Vec<String>> {
    // In older shells, `.*` also stands for `..`.
    let may_climb = |part: &str| part.starts_with(".*") || part.starts_with(".?") || part == "..";
    let is_odd = pattern.contains(['[', '{'])
        || pattern.contains("**")
        || pattern.starts_with(['=', '-', '/']);
    if is_odd || pattern.split('/').any(may_climb) {
        return None;
    }
    let whole = format!("{}/{pattern}", Pattern::escape(directory.to_str()?));
    let name = |path: glob::GlobResult| {
        Some(path.ok()?.strip_prefix(directory).ok()?.to_str()?.to_owned())
    };
    let mut names =
        glob::glob(&whole).ok()?.take(MAX_NAMES).map(name).collect::<Option<Vec<_>>>()?;
    if names.len() == MAX_NAMES {
        return None;
    }
    if pattern.starts_with(['*', '?']) {
        names.retain(|name| !name.starts_with('.'));
    }
    // Without a match, the shell passes the pattern on.
    if names.is_empty() {
        names.push(pattern.into());
    }
    Some(names)
}
