//! The files that go with the next message.

use std::path::{Path, PathBuf};

use acp_llm::{Error, Message, Part, Role};

#[derive(Default)]
pub(super) struct Attachments(Vec<(PathBuf, Part)>);

impl Attachments {
    /// Reads the files that `typed` names: all of them, or none.
    pub(super) fn add(&mut self, typed: &str) -> Result<(), Error> {
        let read = |path: PathBuf| Part::attach(&path).map(|part| (path, part));
        self.0.extend(paths(typed).into_iter().map(read).collect::<Result<Vec<_>, _>>()?);
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// None if there are no files.
    pub(super) fn names(&self) -> Option<String> {
        let names: Vec<_> = self.0.iter().map(|(path, _)| path.display().to_string()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    pub(super) fn with_text(&self, text: &str) -> Message {
        let files = self.0.iter().map(|(_, part)| part.clone());
        Message::new(Role::User, [Part::Text(text.into())].into_iter().chain(files))
    }
}

/// One path as it stands, or else words as a shell reads them, which is how a terminal writes
/// the files that are dropped on it.
fn paths(typed: &str) -> Vec<PathBuf> {
    let whole = at_home(typed);
    // On Windows a backslash is a part of the path.
    let escaped = if cfg!(windows) { typed.replace('\\', r"\\") } else { typed.into() };
    match shlex::split(&escaped).filter(|_| !whole.exists()) {
        Some(words) if !words.is_empty() => words.iter().map(|word| at_home(word)).collect(),
        _ => vec![whole],
    }
}

fn at_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
