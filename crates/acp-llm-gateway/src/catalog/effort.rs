//! Which level of effort an agent is given for the one that a caller asks for.

use std::collections::HashMap;

use acp_llm::{Choice, ErrorKind, Request};
use parking_lot::Mutex;

use super::{LONGEST_MODEL_NAME, ServedModel};
use crate::error::Result;

/// The vendors' words, from the least effort to the most.
const SCALE: [&[&str]; 8] = [
    &["none", "off"],
    &["minimal"],
    &["low"],
    &["medium"],
    &["high"],
    &["xhigh"],
    &["max"],
    &["ultra", "persistent"],
];
/// The levels that a model has if it has any.
const USUAL: [&str; 3] = ["low", "medium", "high"];
const NO_CHOICE: [&str; 2] = ["default", "auto"];
/// Callers choose the names, so what is remembered of them needs a bound.
const MOST_REMEMBERED: usize = 1024;

/// A model and a level.
type Asked = (Option<String>, String);

/// The level to pass on for each.
#[derive(Default)]
pub(super) struct Efforts(Mutex<HashMap<Asked, Option<String>>>);

enum Trial {
    Taken,
    NoLevels,
    /// That is how a level is refused at launch, but it may also have been an accident.
    Failed,
}

impl ServedModel {
    /// The level to pass on, if any. It is tried on a session that is sent no prompt, since some
    /// agents take a level at launch that they do not advertise.
    pub(crate) async fn effort(&self, model: Option<&str>, asked: &str) -> Result<Option<String>> {
        let key = (model.map(str::to_owned), asked.to_owned());
        if let Some(known) = self.efforts.0.lock().get(&key) {
            return Ok(known.clone());
        }
        let request = model.into_iter().fold(Request::default(), Request::model);
        let info = match self.client.prepare_for(request.clone()).await {
            // The call itself meets the same error, and may then go to a fallback.
            Err(_) if self.client.fallbacks().next().is_some() => return Ok(Some(asked.into())),
            info => info?,
        };
        let level = match info.efforts() {
            Some(levels) => among(&levels.choices, asked),
            None => match self.try_effort(request.clone(), asked).await? {
                Trial::Taken => Some(asked),
                Trial::NoLevels => None,
                Trial::Failed => return self.usual_effort(request, asked).await,
            },
        };
        let level = level.map(str::to_owned);
        let mut known = self.efforts.0.lock();
        if known.len() < MOST_REMEMBERED && asked.len() <= LONGEST_MODEL_NAME {
            known.insert(key, level.clone());
        }
        Ok(level)
    }

    async fn usual_effort(&self, request: Request, asked: &str) -> Result<Option<String>> {
        let Some(level) = nearest(USUAL, asked).filter(|it| *it != asked) else { return Ok(None) };
        Ok(matches!(self.try_effort(request, level).await?, Trial::Taken).then(|| level.into()))
    }

    async fn try_effort(&self, request: Request, level: &str) -> Result<Trial> {
        match self.client.prepare_for(request.effort(level)).await {
            Ok(_) => Ok(Trial::Taken),
            Err(error) => match error.kind() {
                ErrorKind::Unsupported => Ok(Trial::NoLevels),
                ErrorKind::AgentExited | ErrorKind::Agent => Ok(Trial::Failed),
                _ => Err(error.into()),
            },
        }
    }
}

/// A word that is on no scale is passed on, so that the call refuses it and lists the levels.
fn among<'a>(levels: &'a [Choice], asked: &'a str) -> Option<&'a str> {
    let ids = || levels.iter().map(|level| level.id.as_str());
    match asked {
        // One level, such as "off", is no choice.
        _ if levels.len() < 2 => None,
        _ if ids().any(|id| id.eq_ignore_ascii_case(asked)) => Some(asked),
        _ if rank(asked).is_some() => nearest(ids(), asked),
        _ => (!NO_CHOICE.contains(&asked)).then_some(asked),
    }
}

/// Of two that are as near, the lower, which costs less.
fn nearest<'a>(levels: impl IntoIterator<Item = &'a str>, asked: &str) -> Option<&'a str> {
    let wanted = rank(asked)?;
    let ranked = levels.into_iter().filter_map(|level| Some((rank(level)?, level)));
    ranked.min_by_key(|(rank, _)| (rank.abs_diff(wanted), *rank)).map(|(_, level)| level)
}

fn rank(level: &str) -> Option<usize> {
    SCALE.iter().position(|words| words.iter().any(|word| word.eq_ignore_ascii_case(level)))
}
