//! Everything that a process is started from.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::process::find_marker;
use super::{Confinement, GitGuard};
use crate::config::{Hints, Settings};
use crate::profile::{Facts, Host, Recipe, SessionSetup};
use crate::types::{Error, Result, SystemPrompt};
use crate::util::{Digest, offload};

pub(crate) struct ProcessSpec {
    pub settings: Arc<Settings>,
    pub facts: Facts,
    outline: OnceLock<Recipe>,
    key: OnceLock<Digest>,
}

impl ProcessSpec {
    pub(crate) fn new(settings: Arc<Settings>, facts: Facts) -> Self {
        Self { settings, facts, outline: OnceLock::new(), key: OnceLock::new() }
    }

    pub(super) fn without_keys(&self, keys: BTreeSet<String>) -> Self {
        let mut settings = Settings::clone(&self.settings);
        settings.process.withheld_keys.extend(keys);
        Self::new(Arc::new(settings), self.facts.clone())
    }

    /// What the profile says to do for a session, of whose system prompt only `system` is left.
    pub(crate) fn session_setup(&self, files: &Path, system: SystemPrompt) -> SessionSetup {
        Self::new(self.settings.clone(), Facts { system, ..self.facts.clone() })
            .recipe(files)
            .session
    }

    /// What the profile says to do, given a directory for its files.
    pub(crate) fn recipe(&self, files: &Path) -> Recipe {
        self.recipe_with(files, &[], &|name| self.settings.variable(name))
    }

    pub(super) fn recipe_with(
        &self,
        files: &Path,
        found: &[Vec<String>],
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Recipe {
        let Hints { trust: trust_hint, plain: plain_hint, .. } = self.settings.call.hints;
        let host = Host { files, found, variable, trust_hint, plain_hint };
        self.settings.profile().recipe(&self.facts, &host)
    }

    /// The recipe before there is a directory for its files.
    pub(crate) fn outline(&self) -> &Recipe {
        self.outline.get_or_init(|| self.recipe("".as_ref()))
    }

    /// Specs with equal keys can share a process.
    pub(crate) fn key(&self) -> Digest {
        *self.key.get_or_init(|| match &self.settings.process.streams {
            // The caller's own connection is one process for everything.
            Some(streams) => Digest::of(streams),
            None => Digest::of(&(
                self.settings.keys()[0],
                &self.outline().launch,
                self.facts.named,
                GitGuard::of(&self.settings),
                Confinement::of(&self.settings),
            )),
        })
    }

    /// Refuses a workspace that brings something which the agent cannot be kept from running.
    pub(crate) fn check_workspace(&self) -> Result<()> {
        let Some(workspace) = self.settings.workspace() else { return Ok(()) };
        self.outline().refusals.iter().try_for_each(|(reason, markers)| {
            match offload::blocking(|| find_marker(workspace, markers)) {
                Some(path) => {
                    Err(Error::unsupported(format!("{reason} (found {})", path.display())))
                }
                None => Ok(()),
            }
        })
    }
}
