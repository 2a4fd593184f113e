//! Where a command's calls run: in this process, or in one that keeps the agent warm. A call that
//! the latter cannot take runs here.

mod events;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use acp_llm::{AgentInfo, Client, Error, Request, Session};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

pub(crate) use self::events::Events;
use crate::terminal::notify;
use crate::warm::{self, Connection, Order};

/// The library itself waits five seconds at most for its agents to end.
const TIME_TO_CLOSE: Duration = Duration::from_secs(7);

#[derive(Clone)]
pub(crate) struct Backend {
    /// It starts nothing while there is a warm one.
    pub client: Client,
    warm: Option<Arc<Warm>>,
}

struct Warm {
    connection: Connection,
    quiet: bool,
    is_lost: AtomicBool,
    /// What has been set there, and must be set here too before a call runs here.
    options: Mutex<Vec<(Session, String, String)>>,
    taken_over: OnceCell<()>,
}

impl Backend {
    /// `session` is the named session that the command begins with.
    pub(crate) async fn open(
        client: Client,
        order: Option<Order>,
        session: Option<&Session>,
        quiet: bool,
    ) -> Self {
        let name = session.map(Session::name);
        let mut connection = None;
        if let Some(order) = order {
            match warm::connect(&client, order, name).await {
                Ok(found) => connection = found,
                Err(_) if quiet => {}
                Err(cause) => notify(&format!("the agent is not kept warm: {cause}")),
            }
        }
        if let Some(name) = name {
            warm::release_session(name, connection.as_ref()).await;
        }
        let warm = connection.map(|connection| {
            let (is_lost, options, taken_over) = Default::default();
            Arc::new(Warm { connection, quiet, is_lost, options, taken_over })
        });
        Self { client, warm }
    }

    pub(crate) fn stream(&self, session: Option<&Session>, request: Request) -> Events {
        match &self.warm {
            Some(_) => Events::relayed(self.clone(), session.cloned(), request),
            None => Events::Direct(self.stream_here(session, request)),
        }
    }

    pub(crate) async fn prepare(&self, session: &Session) -> Result<(), Error> {
        self.call("prepare", session, json!({}), session.prepare()).await
    }

    pub(crate) async fn info(&self, session: &Session) -> Result<AgentInfo, Error> {
        self.call("info", session, json!({}), session.info()).await
    }

    pub(crate) async fn set_option(
        &self,
        session: &Session,
        id: &str,
        value: &str,
    ) -> Result<(), Error> {
        let params = json!({"id": id, "value": value});
        self.call("set_option", session, params, session.set_option(id, value)).await?;
        if let Some(warm) = &self.warm {
            warm.options.lock().push((session.clone(), id.into(), value.into()));
        }
        Ok(())
    }

    /// Afterwards nothing runs that a turn started.
    pub(crate) async fn close(&self) {
        if let Some(warm) = &self.warm {
            let _ = tokio::time::timeout(TIME_TO_CLOSE, warm.connection.remote.close()).await;
        }
        self.client.close_before_exit().await;
    }

    fn stream_here(&self, session: Option<&Session>, request: Request) -> acp_llm::EventStream {
        match session {
            Some(session) => session.stream(request),
            None => self.client.stream(request),
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        session: &Session,
        params: Value,
        here: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        if let Some(connection) = self.connection()
            && let Ok(reply) = connection.remote.call(method, Some(session), params).await
        {
            return reply;
        }
        self.take_over().await?;
        here.await
    }

    fn connection(&self) -> Option<&Connection> {
        self.warm.as_ref().filter(|warm| !warm.is_lost.load(Relaxed)).map(|warm| &warm.connection)
    }

    /// From now on every call runs here.
    async fn take_over(&self) -> Result<(), Error> {
        let Some(warm) = &self.warm else { return Ok(()) };
        if !warm.is_lost.swap(true, Relaxed) && !warm.quiet {
            notify("the background process has gone, so this command starts the agent itself");
        }
        let set_options = async || {
            let options = warm.options.lock().clone();
            for (session, id, value) in options {
                session.set_option(&id, &value).await?;
            }
            Ok(())
        };
        warm.taken_over.get_or_try_init(set_options).await.copied()
    }
}
