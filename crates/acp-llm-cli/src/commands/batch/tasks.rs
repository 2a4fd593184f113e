//! The rows that are still to be done, each made into a request only when its turn comes.

use acp_llm::{Error, Request};

use super::index::{Index, State};
use super::input::{Id, Row};
use super::recipe::Recipe;

pub(super) struct Task {
    pub id: Id,
    pub fingerprint: u64,
    pub has_failed_before: bool,
    /// The output has an answer for it, which only another answer may replace.
    pub has_old_answer: bool,
}

/// A task with its request, or with the fault of its row.
pub(super) type Prepared = (Task, Result<Request, Error>);

pub(super) fn remaining(
    rows: impl Iterator<Item = Result<Row, Error>>,
    index: &mut Index,
    recipe: &Recipe,
) -> impl Iterator<Item = Result<Prepared, Error>> {
    let mut prepare = move |row: Row| {
        let state = index.get(&row.id)?.map_or(State::Missing, |entry| entry.state);
        Ok((!matches!(state, State::Failed | State::Answered)).then(|| {
            let parts = recipe.parts(&row);
            let fingerprint = recipe.fingerprint(parts.as_deref().unwrap_or_default());
            let task = Task {
                id: row.id,
                fingerprint,
                has_failed_before: state == State::ToRepeat,
                has_old_answer: state == State::Outdated,
            };
            (task, parts.map(|parts| recipe.request(parts)))
        }))
    };
    rows.filter_map(move |row| row.and_then(&mut prepare).transpose())
}
