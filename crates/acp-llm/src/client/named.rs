use super::{Client, EventStream};
use crate::dispatch::{Choices, Removal, SessionName, SessionStore};
use crate::types::{AgentInfo, Message, Request, Response, Result};

/// A conversation that is kept on disk under a name, so that only new messages need be sent. It
/// outlives the process, and its users take turns.
///
/// ```no_run
/// # async fn example(client: acp_llm::Client) -> acp_llm::Result<()> {
/// let session = client.session("review");
/// session.generate("Read src/lib.rs").await?;
/// session.generate("What would you change?").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Session {
    client: Client,
    name: SessionName,
}

impl Client {
    /// The named session `name`. It is created by its first turn.
    pub fn session(&self, name: impl Into<String>) -> Session {
        let name = SessionName {
            store: self.sessions(),
            name: name.into(),
            adopt: None,
            choices: Choices::default(),
        };
        Session { client: self.clone(), name }
    }

    /// The session that is named by this client's agent and directory; for a plain model, the
    /// current directory.
    pub fn default_session(&self) -> Session {
        let agent = self.settings.agent();
        self.session(match self.settings.workspace() {
            Some(directory) => format!("{agent}@{}", directory.display()),
            None => {
                format!("{agent}@{} (plain)", std::env::current_dir().unwrap_or_default().display())
            }
        })
    }

    /// Takes over a session that the agent itself stored, under its id as the name.
    pub fn resume(&self, session_id: &str) -> Session {
        self.session(session_id).adopting(session_id)
    }

    /// The store of named sessions.
    pub fn sessions(&self) -> Result<SessionStore> {
        let given = self.settings.call.state_dir.as_ref().map(SessionStore::in_state_dir);
        given.map_or_else(SessionStore::open_default, Ok)
    }
}

impl Session {
    /// Begins this session, which must be new, from one that the agent itself stored.
    #[must_use]
    pub fn adopting(mut self, session_id: impl Into<String>) -> Self {
        self.name.adopt = Some(session_id.into());
        self
    }

    /// The id that was given to [`adopting`](Self::adopting).
    #[doc(hidden)]
    pub fn adopted_id(&self) -> Option<&str> {
        self.name.adopt.as_deref()
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name.name
    }

    /// Sends new messages and waits for the whole answer. Dropping the future cancels the turn.
    pub async fn generate(&self, request: impl Into<Request>) -> Result<Response> {
        // As a stream, the turn outlives this future for long enough to be stored as cancelled.
        self.stream(request.into().whole_text()).response().await
    }

    /// Sends new messages and gives the events as they happen; see [`Client::stream`].
    pub fn stream(&self, request: impl Into<Request>) -> EventStream {
        EventStream::new(self.client.dispatcher(Some(self.with_choices())).stream(request.into()))
    }

    /// Starts the agent and reopens the session, without a prompt.
    pub async fn prepare(&self) -> Result<()> {
        self.set_up(self.with_choices(), false).await.map(drop)
    }

    /// What the agent can do, and how this session is set.
    pub async fn info(&self) -> Result<AgentInfo> {
        self.set_up(self.with_choices(), true).await
    }

    /// Changes the model from the next turn on. It is remembered with the session.
    pub async fn set_model(&self, model: &str) -> Result<()> {
        self.set_option("model", model).await
    }

    /// Changes the effort from the next turn on. It is remembered with the session.
    pub async fn set_effort(&self, effort: &str) -> Result<()> {
        self.set_option("effort", effort).await
    }

    /// Changes the mode, for the turns that this client and its clones make.
    pub async fn set_mode(&self, mode: &str) -> Result<()> {
        self.set_option("mode", mode).await
    }

    /// Changes an option, for the turns that this client and its clones make.
    pub async fn set_option(&self, id: &str, value: &str) -> Result<()> {
        let mut name = self.with_choices();
        // The choice is among the options of the agent that has the session now.
        let is_ours = |label: &String| self.client.fallbacks().any(|it| it == label);
        let fallback = name.last_fallback().await.filter(is_ours);
        let mut tuning = name.choices.of(fallback.as_ref());
        tuning.set(id.into(), value.into());
        name.choices = Choices { fallback, tuning };
        self.set_up(name.clone(), false).await?;
        let mut chosen = self.client.set_for_sessions.lock();
        // Another call may have set another option meanwhile.
        let choices = chosen.entry(name.name).or_default();
        choices.tuning = choices.of(name.choices.fallback.as_ref());
        choices.fallback = name.choices.fallback;
        choices.tuning.set(id.into(), value.into());
        Ok(())
    }

    /// The messages so far.
    pub fn history(&self) -> Result<Vec<Message>> {
        Ok(self.name.stored()?.messages)
    }

    /// Removes it from the store, and asks the agent to delete its own copies. A session that was
    /// taken over from the agent stays with the agent.
    pub async fn remove(&self) -> Result<Removal> {
        let spec =
            self.client.spec_outside_pool(true, |settings| settings.process.never_install = true);
        Box::pin(self.name.remove(&self.client.pool, &spec.process)).await
    }

    async fn set_up(&self, name: SessionName, await_commands: bool) -> Result<AgentInfo> {
        self.client.dispatcher(Some(name)).prepare(Request::default(), await_commands).await
    }

    fn with_choices(&self) -> SessionName {
        let choices = self.client.set_for_sessions.lock().get(self.name()).cloned();
        SessionName { choices: choices.unwrap_or_default(), ..self.name.clone() }
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").field("name", &self.name()).finish_non_exhaustive()
    }
}
