//! What a request's `model` means.

mod effort;
mod served;

use std::sync::Arc;
use std::time::Duration;

use acp_llm::{Error, ErrorKind, Quota};
use axum::http::StatusCode;
use futures_util::future::join_all;
use glob::{MatchOptions, Pattern};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use self::served::Interest;
pub(crate) use self::served::ServedModel;
use crate::dialect::ListedModel;
use crate::error::{ApiError, Result};

const QUOTA_WAIT: Duration = Duration::from_secs(5);
/// How many agents are started at once, only to list their models.
const MOST_SURVEYED: usize = 4;
const LONGEST_MODEL_NAME: usize = 256;

pub(crate) struct Catalog {
    served: Vec<Arc<ServedModel>>,
    /// The aliases that are patterns, the longest first.
    patterns: Vec<(Pattern, Arc<ServedModel>)>,
    default_model: Option<String>,
    /// How all the agents are asked for their models.
    survey: Interest,
}

/// Where a request goes.
pub(crate) struct Route<'a> {
    pub served: &'a Arc<ServedModel>,
    /// The model to ask the client for.
    pub model: Option<String>,
    /// For a caller who may not get the very model that it named.
    pub notice: Option<String>,
}

impl Catalog {
    pub(crate) fn new(
        served: Vec<ServedModel>,
        default_model: Option<String>,
    ) -> acp_llm::Result<Self> {
        let invalid = |message| Error::new(ErrorKind::InvalidInput, message);
        let served: Vec<_> = served.into_iter().map(Arc::new).collect();
        let mut patterns = Vec::new();
        for alias in served.iter().filter(|it| it.is_pattern()) {
            // Only `*` is special, as model names can hold brackets.
            let pieces: Vec<_> = alias.name.split('*').map(Pattern::escape).collect();
            let pattern = Pattern::new(&pieces.join("*")).map_err(|_| {
                invalid(format!("the alias {} is no pattern; write one * at a time", alias.name))
            })?;
            patterns.push((pattern, alias.clone()));
        }
        patterns.sort_by_key(|(_, alias)| std::cmp::Reverse(alias.name.len()));
        let survey = match served.iter().filter(|it| it.is_agent()).count() {
            1 => Interest::Call,
            _ => Interest::Survey(Arc::new(Semaphore::new(MOST_SURVEYED))),
        };
        let catalog = Self { served, patterns, default_model, survey };
        match catalog.default_model.as_deref().filter(|name| catalog.by_our_name(name).is_none()) {
            Some(name) => Err(invalid(format!("the default model: {}", catalog.no_model(name)))),
            None => Ok(catalog),
        }
    }

    /// A name that is not ours may start the agents, to ask for their models.
    pub(crate) async fn route(&self, id: &str) -> Result<Route<'_>> {
        if let Some((served, model)) = self.by_our_name(id) {
            return Ok(served.route(model).await);
        }
        if id.len() <= LONGEST_MODEL_NAME {
            let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
            let alias = self.patterns.iter().find(|(it, _)| it.matches_with(id, any_case));
            if let Some((_, served)) = alias {
                return Ok(served.route(None).await);
            }
            if let Some(route) = Box::pin(self.by_model_name(id)).await {
                return Ok(route);
            }
        }
        let default = self.default_model.as_deref();
        let (name, (served, model)) = default
            .and_then(|name| Some((name, self.by_our_name(name)?)))
            .ok_or_else(|| self.not_found(id))?;
        let notice = format!("there is no model {:?}, so {name} answers", shortened(id));
        Ok(Route { notice: Some(notice), ..served.route(model).await })
    }

    /// `AGENT`, an alias or `AGENT/MODEL`, with `:` for any `/`.
    fn by_our_name<'a>(&self, id: &'a str) -> Option<(&Arc<ServedModel>, Option<&'a str>)> {
        let named = |name: &str, is_agent: bool| {
            self.served.iter().find(|it| it.is_agent() == is_agent && it.has_name(name))
        };
        let whole = named(id, false).or_else(|| named(id, true)).map(|served| (served, None));
        whole.or_else(|| {
            let (agent, model) =
                id.split_once(['/', ':']).filter(|_| id.len() <= LONGEST_MODEL_NAME)?;
            Some((named(agent, true)?, Some(model)))
        })
    }

    /// The vendor's own agent comes first, and then the others in their order.
    async fn by_model_name(&self, name: &str) -> Option<Route<'_>> {
        let agents = self.served.iter().filter(|it| it.is_agent());
        let (vendors, others): (Vec<_>, Vec<_>) = agents.partition(|it| it.is_vendor_of(name));
        let mut silent = None;
        for served in vendors {
            match served.offer(name, Interest::Call).await {
                Ok(Some(route)) => return Some(route),
                Ok(None) => {}
                Err(_) => silent = silent.or(Some(served)),
            }
        }
        // The call meets the same error, which is the one to show, or else goes to a fallback.
        if let Some(served) = silent {
            return Some(Route { served, model: Some(name.into()), notice: None });
        }
        let others = others.into_iter().filter(|served| !served.has_just_failed());
        let offers = join_all(others.map(|served| served.offer(name, self.survey.clone()))).await;
        offers.into_iter().flatten().flatten().next()
    }

    /// Like [`route`](Self::route), but the agent must also list the model.
    pub(crate) async fn describe(&self, id: &str) -> Result<ListedModel> {
        let Route { served, model, .. } = self.route(id).await?;
        let model = match model {
            Some(name) => {
                served.offer(&name, Interest::Call).await?.ok_or_else(|| self.not_found(id))?.model
            }
            None => served.models(Interest::Call).await.ok().and(None),
        };
        Ok(ListedModel { id: id.into(), context_length: served.context_length(model.as_deref()) })
    }

    /// Every name, each agent's followed by its models.
    pub(crate) async fn list(&self) -> Vec<ListedModel> {
        let named = || self.served.iter().filter(|it| !it.is_pattern());
        let offers = join_all(named().map(|it| it.models(self.survey.clone()))).await;
        let mut all = Vec::<ListedModel>::new();
        for (served, offer) in named().zip(offers) {
            let name = &*served.name;
            if all.iter().all(|listed| listed.id != name) {
                let owner = self.by_our_name(name).map_or(served, |(owner, _)| owner);
                all.push(ListedModel {
                    id: name.into(),
                    context_length: owner.context_length(None),
                });
            }
            all.extend(offer.iter().flat_map(|it| it.iter()).map(|model| ListedModel {
                id: format!("{name}/{}", model.id),
                context_length: served.context_length(Some(&model.id)),
            }));
        }
        all
    }

    /// The last reading of each name. It starts nothing.
    pub(crate) fn last_quotas(&self) -> Vec<(Arc<str>, Quota)> {
        self.served.iter().map(|served| (served.name.clone(), served.client.last_quota())).collect()
    }

    /// Asks every agent for its quota. The reading of a slow one is in the next.
    pub(crate) async fn quotas(&self) -> Vec<(Arc<str>, Quota)> {
        let ask = |served: Arc<ServedModel>| tokio::spawn(async move { served.ask_quota().await });
        let _ = timeout(QUOTA_WAIT, join_all(self.served.iter().cloned().map(ask))).await;
        self.last_quotas()
    }

    fn not_found(&self, id: &str) -> ApiError {
        ApiError::new(StatusCode::NOT_FOUND, "model_not_found", self.no_model(id))
    }

    fn no_model(&self, id: &str) -> String {
        let names: Vec<&str> = self.served.iter().map(|served| &*served.name).collect();
        format!(
            "there is no model {:?}; give AGENT, AGENT/MODEL or an alias. The gateway serves: {}",
            shortened(id),
            names.join(", ")
        )
    }
}

fn shortened(id: &str) -> String {
    id.chars().take(LONGEST_MODEL_NAME).collect()
}
