//! What a request's `model` means.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use acp_llm::{Client, ErrorKind, Quota, Request};
use axum::http::StatusCode;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use crate::error::{ApiError, Result};

/// How long a listing waits for agents to start. The models of slower ones are in the next.
const LISTING_WAIT: Duration = Duration::from_secs(5);
const MODELS_KEPT: Duration = Duration::from_secs(24 * 3600);
/// An agent asks its vendor, so a caller that polls must not make it do so each time.
const QUOTA_KEPT: Duration = Duration::from_secs(30);
/// Callers choose the names, so what is remembered of them needs a bound.
const MOST_EFFORTS_REMEMBERED: usize = 1024;
const LONGEST_MODEL_NAME: usize = 256;

pub(crate) struct Catalog(Vec<Arc<ServedModel>>);

/// A client under its name.
pub(crate) struct ServedModel {
    pub name: Arc<str>,
    pub client: Client,
    takes_model: bool,
    /// With the time until which it counts.
    models: tokio::sync::Mutex<Option<(acp_llm::Result<Vec<String>>, Instant)>>,
    quota_asked: tokio::sync::Mutex<Option<Instant>>,
    /// By model and level.
    has_effort: Mutex<HashMap<(Option<String>, String), bool>>,
}

impl Catalog {
    pub(crate) fn new(served: Vec<ServedModel>) -> Self {
        Self(served.into_iter().map(Arc::new).collect())
    }

    /// The client, and the model to ask it for.
    pub(crate) fn find<'a>(&self, id: &'a str) -> Result<(&ServedModel, Option<&'a str>)> {
        let named = |name: &str, takes_model: bool| {
            let mut all = self.0.iter().filter(|it| it.takes_model == takes_model);
            all.find(|it| it.name.eq_ignore_ascii_case(name)).map(Arc::as_ref)
        };
        let whole = named(id, false).or_else(|| named(id, true)).map(|served| (served, None));
        let split = || {
            let (agent, model) = id.split_once('/').filter(|_| id.len() <= LONGEST_MODEL_NAME)?;
            Some((named(agent, true)?, Some(model)))
        };
        whole.or_else(split).ok_or_else(|| self.unknown(id))
    }

    /// Like [`find`](Self::find), but the agent must also list the model.
    pub(crate) async fn check(&self, id: &str) -> Result<()> {
        match self.find(id)? {
            (served, Some(model)) if !served.models().await?.iter().any(|it| it == model) => {
                Err(self.unknown(id))
            }
            _ => Ok(()),
        }
    }

    /// Every name, each agent's followed by its models.
    pub(crate) async fn list(&self) -> Vec<String> {
        let deadline = Instant::now() + LISTING_WAIT;
        let ask = |served: Arc<ServedModel>| tokio::spawn(async move { served.models().await });
        let asked: Vec<_> = self.0.iter().cloned().map(ask).collect();
        let mut ids = Vec::new();
        for (ServedModel { name, .. }, models) in self.0.iter().map(Arc::as_ref).zip(asked) {
            if !ids.iter().any(|id| **name == *id) {
                ids.push(name.to_string());
            }
            if let Ok(Ok(Ok(models))) = timeout_at(deadline, models).await {
                ids.extend(models.iter().map(|model| format!("{name}/{model}")));
            }
        }
        ids
    }

    /// The last reading of each name. It starts nothing.
    pub(crate) fn last_quotas(&self) -> Vec<(Arc<str>, Quota)> {
        self.0.iter().map(|served| (served.name.clone(), served.client.last_quota())).collect()
    }

    /// Asks every agent for its quota. The reading of a slow one is in the next.
    pub(crate) async fn quotas(&self) -> Vec<(Arc<str>, Quota)> {
        let ask = |served: Arc<ServedModel>| tokio::spawn(async move { served.ask_quota().await });
        let _ = timeout(LISTING_WAIT, join_all(self.0.iter().cloned().map(ask))).await;
        self.last_quotas()
    }

    fn unknown(&self, id: &str) -> ApiError {
        let id: String = id.chars().take(LONGEST_MODEL_NAME).collect();
        let names: Vec<&str> = self.0.iter().map(|served| &*served.name).collect();
        let message = format!(
            "there is no model {id:?}; give AGENT, AGENT/MODEL or an alias. The gateway serves: {}",
            names.join(", ")
        );
        ApiError::new(StatusCode::NOT_FOUND, "model_not_found", message)
    }
}

impl ServedModel {
    pub(crate) fn new(name: String, client: Client, takes_model: bool) -> Self {
        let (models, quota_asked, has_effort) = Default::default();
        Self { name: name.into(), client, takes_model, models, quota_asked, has_effort }
    }

    /// Whether `level` is to be passed on. It is tried on a session that is sent no prompt, since
    /// some agents take a level at launch that they do not advertise.
    pub(crate) async fn has_effort(&self, model: Option<&str>, level: &str) -> Result<bool> {
        let key = (model.map(str::to_owned), level.to_owned());
        if let Some(known) = self.has_effort.lock().get(&key) {
            return Ok(*known);
        }
        let trial = model.into_iter().fold(Request::default(), Request::model);
        let info = match self.client.prepare_for(trial.clone()).await {
            // The call itself meets the same error, and may then go to a fallback.
            Err(_) if self.client.fallbacks().next().is_some() => return Ok(true),
            info => info?,
        };
        let has_effort = match info.efforts() {
            // One level, such as "off", is no choice.
            Some(levels) => levels.choices.len() > 1,
            None => match self.client.prepare_for(trial.effort(level)).await {
                Ok(_) => true,
                Err(error) if error.kind() == ErrorKind::Unsupported => false,
                // That is how a level is refused at launch, but it may also have been an accident.
                Err(error) if matches!(error.kind(), ErrorKind::AgentExited | ErrorKind::Agent) => {
                    return Ok(false);
                }
                Err(error) => return Err(error.into()),
            },
        };
        let mut known = self.has_effort.lock();
        if known.len() < MOST_EFFORTS_REMEMBERED && level.len() <= LONGEST_MODEL_NAME {
            known.insert(key, has_effort);
        }
        Ok(has_effort)
    }

    async fn ask_quota(&self) {
        let mut asked = self.quota_asked.lock().await;
        if asked.is_none_or(|at| at.elapsed() >= QUOTA_KEPT) {
            if let Err(error) = self.client.quota().await {
                tracing::warn!("cannot read the quota of {}: {error}", self.name);
            }
            *asked = Some(Instant::now());
        }
    }

    /// A failure counts only for the requests that were waiting for it.
    async fn models(&self) -> acp_llm::Result<Vec<String>> {
        if !self.takes_model {
            return Ok(Vec::new());
        }
        let asked = Instant::now();
        let mut known = self.models.lock().await;
        if let Some((models, _)) = known.as_ref().filter(|(_, until)| asked < *until) {
            return models.clone();
        }
        let (models, kept) = match self.client.info().await {
            Ok(info) => {
                let choices = info.models().into_iter().flat_map(|option| &option.choices);
                (Ok(choices.map(|choice| choice.id.clone()).collect()), MODELS_KEPT)
            }
            Err(error) => {
                tracing::warn!("cannot list the models of {}: {error}", self.name);
                (Err(error), Duration::ZERO)
            }
        };
        *known = Some((models.clone(), Instant::now() + kept));
        models
    }
}
