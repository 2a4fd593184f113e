//! One client under its name, and what has been learnt from its agent.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use acp_llm::{Choice, Client, Error, ErrorKind, Profile, Response, Result};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::Route;
use super::effort::Efforts;

const MODELS_KEPT: Duration = Duration::from_secs(24 * 3600);
/// How long an agent that has failed to list its models is waited for the next time.
const WAIT_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// How long it is left out of searches for a name, each of which would start it again.
const FAILURE_KEPT: Duration = Duration::from_secs(60);
/// An agent asks its vendor, so a caller that polls must not make it do so each time.
const QUOTA_KEPT: Duration = Duration::from_secs(30);

pub(crate) struct ServedModel {
    pub name: Arc<str>,
    pub client: Client,
    /// An alias has none, since callers cannot choose its model.
    profile: Option<Profile>,
    listing: Mutex<Option<Listing>>,
    /// Held while the agent is asked for its models.
    asking: tokio::sync::Mutex<()>,
    /// As the agent has reported them, by model. `None` is the model that a bare name gets.
    context_lengths: Mutex<HashMap<Option<String>, u64>>,
    quota_asked: tokio::sync::Mutex<Option<Instant>>,
    pub(super) efforts: Efforts,
}

/// Why an agent is asked for its models.
#[derive(Clone)]
pub(super) enum Interest {
    /// A call is likely to follow, so it is started in the pool.
    Call,
    /// It is one of several, and must cost no conversation its session. It takes one of these
    /// permits, since the pool's limit does not count it.
    Survey(Arc<Semaphore>),
}

struct Listing {
    models: Result<Arc<[Choice]>>,
    current: Option<String>,
    at: Instant,
}

impl ServedModel {
    pub(crate) fn agent(name: String, client: Client, profile: Profile) -> Self {
        Self { profile: Some(profile), ..Self::alias(name, client) }
    }

    pub(crate) fn alias(name: String, client: Client) -> Self {
        let (listing, asking, context_lengths, quota_asked, efforts) = Default::default();
        let name = name.into();
        Self { name, client, profile: None, listing, asking, context_lengths, quota_asked, efforts }
    }

    pub(super) fn is_agent(&self) -> bool {
        self.profile.is_some()
    }

    pub(super) fn is_pattern(&self) -> bool {
        !self.is_agent() && self.name.contains('*')
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        let is_same = |(ours, theirs): (u8, u8)| {
            ours.eq_ignore_ascii_case(&theirs) || (ours, theirs) == (b'/', b':')
        };
        self.name.len() == name.len() && self.name.bytes().zip(name.bytes()).all(is_same)
    }

    pub(super) fn is_vendor_of(&self, model: &str) -> bool {
        self.profile.as_ref().is_some_and(|profile| profile.is_vendor_model(model))
    }

    /// The route of `NAME` or `NAME/MODEL`. The call itself refuses a model that the agent lacks.
    pub(super) async fn route(self: &Arc<Self>, model: Option<&str>) -> Route<'_> {
        if let Some(name) = model.filter(|name| name.contains(':') || self.is_vendor_of(name))
            && let Ok(Some(route)) = Box::pin(self.offer(name, Interest::Call)).await
        {
            return route;
        }
        Route { served: self, model: model.map(Into::into), notice: None }
    }

    /// The route to the agent's model that has this name, or that stands in for it.
    pub(super) async fn offer(
        self: &Arc<Self>,
        name: &str,
        interest: Interest,
    ) -> Result<Option<Route<'_>>> {
        let Some(profile) = &self.profile else { return Ok(None) };
        let models = self.models(interest).await?;
        let route =
            |it: &Choice, notice| Route { served: self, model: Some(it.id.clone()), notice };
        let same = profile.same_model(name, &models).map(|model| route(model, None));
        Ok(same.or_else(|| {
            let model = profile.model_of_family(name, &models)?;
            let notice =
                format!("{name} is answered by {}/{} ({})", self.name, model.id, model.name);
            Some(route(model, Some(notice)))
        }))
    }

    /// A failure counts only for the requests that were waiting for it.
    pub(super) async fn models(self: &Arc<Self>, interest: Interest) -> Result<Arc<[Choice]>> {
        let asked = Instant::now();
        if let Some(models) = self.known_models(asked) {
            return models;
        }
        let last_error = self.listing.lock().as_ref().and_then(|it| it.models.clone().err());
        // A task, so that the answer is kept even if this caller has gone by then.
        let answer = tokio::spawn(self.clone().ask_models(asked, interest));
        let answer = match last_error {
            Some(error) => timeout(WAIT_AFTER_FAILURE, answer).await.map_err(|_| error)?,
            None => answer.await,
        };
        answer.map_err(|_| Error::new(ErrorKind::Closed, "the gateway is shutting down"))?
    }

    fn known_models(&self, asked: Instant) -> Option<Result<Arc<[Choice]>>> {
        if !self.is_agent() {
            return Some(Ok(Arc::default()));
        }
        let listing = self.listing.lock();
        let Listing { models, at, .. } = listing.as_ref()?;
        let kept = if models.is_ok() { MODELS_KEPT } else { Duration::ZERO };
        (asked < *at + kept).then(|| models.clone())
    }

    async fn ask_models(
        self: Arc<Self>,
        asked: Instant,
        interest: Interest,
    ) -> Result<Arc<[Choice]>> {
        // The permit comes first, so that no call waits behind a survey that has yet to begin.
        let permit = match &interest {
            Interest::Call => None,
            Interest::Survey(permits) => permits.acquire().await.ok(),
        };
        let _alone = self.asking.lock().await;
        if let Some(models) = self.known_models(asked) {
            return models;
        }
        let info = match permit {
            None => self.client.info().await,
            Some(_) => self.client.info_in_passing().await,
        };
        let option = info.map(|info| info.models().cloned());
        let option = option
            .inspect_err(|it| tracing::warn!("cannot list the models of {}: {it}", self.name));
        let current = option.iter().flatten().map(|it| it.current.clone()).next();
        let models = option.map(|it| it.map(|it| it.choices.into()).unwrap_or_default());
        *self.listing.lock() =
            Some(Listing { models: models.clone(), current, at: Instant::now() });
        models
    }

    pub(super) fn has_just_failed(&self) -> bool {
        let listing = self.listing.lock();
        listing.as_ref().is_some_and(|it| it.models.is_err() && it.at.elapsed() < FAILURE_KEPT)
    }

    /// Keeps the context length that an answer tells of. `is_default` if no model was chosen.
    pub(crate) fn learn_from(&self, response: &Response, is_default: bool) {
        if let Some(size) = response.usage.context_size.filter(|_| response.passed_over.is_empty())
        {
            let mut known = self.context_lengths.lock();
            known.extend(response.model.clone().map(|model| (Some(model), size)));
            known.extend(is_default.then_some((None, size)));
        }
    }

    pub(super) fn context_length(&self, model: Option<&str>) -> Option<u64> {
        let learnt = |model| self.context_lengths.lock().get(&model).copied();
        learnt(model.map(Into::into)).or_else(|| {
            let current = || self.listing.lock().as_ref()?.current.clone();
            let model = model.map(str::to_owned).or_else(current)?;
            learnt(Some(model.clone())).or_else(|| self.profile.as_ref()?.context_length(&model))
        })
    }

    pub(super) async fn ask_quota(&self) {
        let mut asked = self.quota_asked.lock().await;
        if asked.is_none_or(|at| at.elapsed() >= QUOTA_KEPT) {
            if let Err(error) = self.client.quota().await {
                tracing::warn!("cannot read the quota of {}: {error}", self.name);
            }
            *asked = Some(Instant::now());
        }
    }
}
