//! What a named session remembers, held under its lock for the length of one call.

use std::sync::Arc;

use super::journal::Journal;
use super::store::{AgentCopy, AgentSessionRef, ForkPoint, Home, SessionLock};
use super::{SessionStore, StoredSession};
use crate::agent::Progress;
use crate::config::Settings;
use crate::conversation::History;
use crate::pool::{ChorePermit, Pool};
use crate::session::{AgentSession, Origin, SessionSpec};
use crate::types::{Error, ErrorKind, Message, Result, Role, SystemPrompt, Tuning};

#[derive(Clone)]
pub(crate) struct SessionName {
    pub store: Result<SessionStore>,
    pub name: String,
    /// The id of a session that the agent stored, which a name without a past takes over.
    pub adopt: Option<String>,
    /// What has been set for it through this client.
    pub choices: Choices,
}

/// Options that were chosen among those of one agent.
#[derive(Clone, Default)]
pub(crate) struct Choices {
    /// None for the client's own agent.
    pub fallback: Option<String>,
    pub tuning: Tuning,
}

impl Choices {
    /// What holds on this fallback. Only an effort means something to every agent.
    pub(crate) fn of(&self, fallback: Option<&String>) -> Tuning {
        match self.fallback.as_ref() == fallback {
            true => self.tuning.clone(),
            false => Tuning { effort: self.tuning.effort.clone(), ..Tuning::default() },
        }
    }
}

impl SessionName {
    /// As it is now, without a wait for a running turn.
    pub(crate) fn stored(&self) -> Result<StoredSession> {
        Ok(self.store.clone()?.get(&self.name)?.unwrap_or_default())
    }

    /// The fallback that gave its last answer, if one did.
    pub(crate) async fn last_fallback(&self) -> Option<String> {
        self.store.clone().ok()?.fallback_of(self.name.clone()).await
    }
}

/// Its records are boxed, or the future of every call would hold several copies of them.
pub(super) struct LockedSession {
    pub just_adopted: bool,
    adopt: Option<String>,
    lock: SessionLock,
    journal: Option<Journal>,
    chore: ChorePermit,
    /// As it is on disk, but for `settings`.
    stored: Box<StoredSession>,
    /// What the record becomes once the settings have proved to work.
    settings: Box<StoredSession>,
}

impl LockedSession {
    pub(super) async fn open(name: &SessionName, pool: &Pool, progress: &Progress) -> Result<Self> {
        let chore = pool.chore_permit();
        let tell =
            || progress.tell(format!("waiting for another user of the session {:?}", name.name));
        let lock = name.store.clone()?.lock(&name.name, tell).await?;
        let (stored, journal) = lock.read()?;
        let adopt = name.adopt.clone().filter(|id| stored.adopted.as_ref() != Some(id));
        if adopt.is_some() && !stored.messages.is_empty() {
            return Err(Error::invalid(format!(
                "the session {:?} has a history already; resume under a new name, or remove it",
                name.name
            )));
        }
        let (stored, settings) = (Box::new(stored), Box::default());
        Ok(Self { just_adopted: false, adopt, lock, journal, chore, stored, settings })
    }

    pub(super) fn name(&self) -> &str {
        &self.stored.name
    }

    pub(super) fn stored(&self) -> &StoredSession {
        &self.stored
    }

    pub(super) fn messages(&self) -> &[Message] {
        &self.stored.messages
    }

    /// The agent's session, unless the call defines it otherwise than it was stored.
    pub(super) fn agent_session(&self) -> Option<&AgentSessionRef> {
        self.stored.agent_session.as_ref().filter(|_| self.is_as_stored())
    }

    pub(super) fn fork_point(&self) -> Option<&ForkPoint> {
        let is_usable =
            |point: &&ForkPoint| self.is_as_stored() && point.messages <= self.messages().len();
        self.stored.fork_point.as_ref().filter(is_usable)
    }

    fn is_as_stored(&self) -> bool {
        let (old, new) = (&self.stored, &self.settings);
        (&old.agent, &old.directory, &old.system) == (&new.agent, &new.directory, &new.system)
    }

    /// Fills in what the call leaves open from what is remembered.
    pub(super) fn reconcile(
        &mut self,
        settings: &Settings,
        (first_agent, fallback): (&str, Option<String>),
        system: &mut SystemPrompt,
        tuning: &mut Tuning,
    ) {
        let stored = &self.stored;
        system.fill_from(&stored.system);
        // One agent's models mean nothing to another.
        let is_same_agent = stored.agent == settings.agent();
        let home = stored
            .moved_from
            .as_ref()
            .filter(|it| fallback.is_none() && it.agent == settings.agent());
        if let Some(home) = home {
            tuning.model = tuning.model.take().or_else(|| home.model.clone());
        } else if is_same_agent {
            tuning.model = tuning.model.take().or_else(|| stored.model.clone());
        }
        if is_same_agent {
            tuning.effort = tuning.effort.take().or_else(|| stored.effort.clone());
        }
        let new = &mut self.settings;
        if fallback.is_some() {
            new.fallback = fallback;
            let model = stored.model.clone().filter(|_| stored.agent == first_agent);
            let first = Home { agent: first_agent.into(), model };
            new.moved_from = stored.moved_from.clone().or(Some(first));
        } else if is_same_agent && home.is_none() {
            // To name its new agent outright does not undo the move.
            (new.fallback, new.moved_from) = (stored.fallback.clone(), stored.moved_from.clone());
        }
        (new.agent, new.directory) = (settings.agent().into(), settings.process.workspace.clone());
        (new.system, new.model, new.effort) =
            (system.clone(), tuning.model.clone(), tuning.effort.clone());
    }

    /// Loads the session to be taken over, learns its messages, and leaves it in the pool.
    pub(super) async fn adopt(
        &mut self,
        pool: &Pool,
        spec: &Arc<SessionSpec>,
        progress: &Progress,
    ) -> Result<()> {
        let Some(id) = self.adopt.take() else { return Ok(()) };
        if spec.settings.workspace().is_none() {
            return Err(Error::invalid(
                "a plain model has no stored sessions; resume it in its workspace",
            ));
        }
        // Two names never share an agent's session, so this one gets a copy of the other.
        if let Some(owner) = self.lock.owner_of(&id).await? {
            let StoredSession {
                agent, directory, system, messages, begins_midway, fork_point, ..
            } = owner;
            let (name, adopted) = (self.name().into(), Some(id));
            *self.stored = StoredSession {
                name,
                agent,
                directory,
                system,
                messages,
                begins_midway,
                fork_point,
                adopted,
                ..StoredSession::default()
            };
            return Ok(());
        }
        let mut lease = pool
            .open(spec, Origin::Adopted(id.clone()), progress)
            .await
            .map_err(|error| match error.kind() {
                ErrorKind::Agent => error.with_remark(
                    "Check the id against the list of the agent's own sessions in this directory",
                ),
                _ => error,
            })
            .map_err(|error| error.context(&format!("the session {id:?} cannot be resumed")))?;
        let replayed = lease.session.replayed.take();
        self.stored.begins_midway = replayed.is_none();
        self.stored.messages = replayed.unwrap_or_default();
        // The new message must not be taken together with an old one that got no answer.
        if self.stored.messages.last().is_some_and(|last| last.role != Role::Assistant) {
            self.stored.messages.push(Message { cancelled: true, ..Message::assistant("") });
        }
        self.take_settings();
        self.stored.agent_session = Some(AgentSessionRef { id: id.clone(), resumable: true });
        let mut history = History::default();
        history.add(&self.stored.messages);
        pool.keep(lease, Some(history.digest(Some((self.name(), &id)))));
        (self.stored.adopted, self.just_adopted) = (Some(id), true);
        Ok(())
    }

    pub(super) fn rebuilding_notice(&self, cause: &str) -> Option<String> {
        let name = self.name();
        if self.stored.begins_midway {
            return Some(format!(
                "the session {name:?} was rebuilt from its transcript{cause}, which lacks what was \
                 said before it was resumed here"
            ));
        }
        (!cause.is_empty())
            .then(|| format!("the session {name:?} was rebuilt from its transcript{cause}"))
    }

    pub(super) fn shortening_notice(&self, left_out: usize) -> String {
        format!(
            "the session {:?} no longer fits the model's context, so the model was not told the first {left_out} of \
             its {} messages; they are still stored",
            self.name(),
            self.messages().len()
        )
    }

    pub(super) async fn save_settings(&mut self) -> Result<()> {
        self.take_settings();
        self.write().await
    }

    /// Whatever happens now, the agent's session will not be resumed with half a turn in it. This
    /// also finds out that the store cannot be written before the agent has acted.
    pub(super) async fn begin_turn(&mut self, session: &AgentSession) -> Result<()> {
        self.stored.copies = self.stored.all_copies();
        let copy = AgentCopy { agent: self.settings.agent.clone(), id: session.id().into() };
        if session.spec.is_named() && !self.stored.copies.contains(&copy) {
            self.stored.copies.push(copy);
        }
        // A fallback that fails too leaves the session with the agent that had it.
        if self.settings.fallback.is_some() && !self.stored.messages.is_empty() {
            self.stored.agent_session.take_if(|it| it.id == session.id());
            return self.write().await;
        }
        self.stored.agent_session = None;
        if self.stored.messages.is_empty() {
            // A first turn that fails leaves no session.
            self.take_settings();
            return Ok(());
        }
        self.save_settings().await
    }

    pub(super) async fn end_turn(
        &mut self,
        messages: Vec<Message>,
        session: Option<(&AgentSession, bool)>,
    ) -> Result<()> {
        self.take_settings();
        self.stored.messages = messages;
        self.stored.agent_session = session
            .map(|(session, resumable)| AgentSessionRef { id: session.id().into(), resumable });
        if let Some((session, true)) = session
            && let Some(cursor) = session.cursor.clone()
        {
            let (session, messages) = (session.id().into(), self.stored.messages.len());
            self.stored.fork_point = Some(ForkPoint { session, cursor, messages });
        }
        self.write().await
    }

    async fn write(&mut self) -> Result<()> {
        self.lock.write(&mut self.stored, &mut self.journal).await
    }

    fn take_settings(&mut self) {
        self.stored.copies = self.stored.all_copies();
        self.stored.agent_session = self.agent_session().cloned();
        self.stored.fork_point = self.fork_point().cloned();
        let (old, new) = (&mut *self.stored, StoredSession::clone(&self.settings));
        (old.agent, old.directory, old.system) = (new.agent, new.directory, new.system);
        (old.model, old.effort, old.fallback) = (new.model, new.effort, new.fallback);
        old.moved_from = new.moved_from;
    }
}

impl Drop for LockedSession {
    fn drop(&mut self) {
        let Some(journal) = self.journal.as_ref().filter(|it| !it.is_empty()) else { return };
        let (store, name) = (self.lock.store().clone(), self.lock.name().to_owned());
        self.chore.leave(journal.path().into(), async move {
            if let Err(error) = store.fold_journal(&name).await {
                tracing::debug!(%error, "a session's latest turns stay in its journal");
            }
        });
    }
}
