//! What each method does.

use std::sync::Arc;

use acp_llm::{Error, ErrorKind};
use serde::Serialize;
use tokio::task::block_in_place;

use super::clients::{Clients, Handle};
use super::messages::{Fault, Id, Info, OfClient, OfSession, OfTarget, SetOption};
use super::peer::{Line, Peer};
use super::turns::Control;
use super::wire::Json;

/// One request of the host's.
pub(super) struct HostRequest {
    pub id: Id,
    pub control: Arc<Control>,
    pub peer: Peer,
    pub clients: Arc<Clients>,
}

impl HostRequest {
    pub(super) async fn answer(self, method: String, params: Json) -> Id {
        let outcome = match &*method {
            "generate" | "stream" => self.answer_turn(params, method == "stream").await,
            _ => {
                let work = Box::pin(self.answer_other(&method, &params));
                let cancelled =
                    || Error::new(ErrorKind::Closed, "the request was cancelled").into();
                let outcome = self.control.cancelled.run_until_cancelled(work).await;
                outcome.unwrap_or_else(|| Err(cancelled()))
            }
        };
        let line = outcome.unwrap_or_else(|fault| Line::error(Some(self.id.clone()), &fault));
        self.control.finish();
        self.peer.send(line).await;
        self.id
    }

    async fn answer_turn(&self, params: Json, is_streamed: bool) -> Result<Line, Fault> {
        let turn = params.read()?;
        drop(params);
        Ok(self.result(&self.turn(turn, is_streamed).await?))
    }

    async fn answer_other(&self, method: &str, params: &Json) -> Result<Line, Fault> {
        let clients = &self.clients;
        let of_client =
            || -> Result<Handle, Fault> { Ok(clients.get(params.read::<OfClient>()?.client)?) };
        let of_session = || -> Result<_, Fault> {
            let OfSession { client, session } = params.read()?;
            Ok(clients.get(client)?.session(session))
        };
        let of_target = || -> Result<_, Fault> {
            let OfTarget { client, session } = params.read()?;
            let handle = clients.get(client)?;
            Ok((session.map(|choice| handle.session(choice)), handle.client))
        };
        clients.traces.lock().has_set_options |= method == "set_option";
        Ok(match method {
            "initialize" => self.result(&clients.initialize(params.read()?)?),
            "client/open" => {
                let open = params.read()?;
                self.result(&block_in_place(|| clients.open(open))?)
            }
            "client/close" => self.result(&clients.close(params.read::<OfClient>()?.client).await?),
            "prepare" => self.result(&match of_target()? {
                (Some(session), _) => session.prepare().await?,
                (None, client) => client.prepare().await?,
            }),
            "info" => self.result(&Info::from(match of_target()? {
                (Some(session), _) => session.info().await?,
                (None, client) => client.info().await?,
            })),
            "set_option" => self.result(&match params.read()? {
                SetOption { client, session: Some(choice), id, value } => {
                    clients.get(client)?.session(choice).set_option(&id, &value).await?
                }
                SetOption { client, id, value, .. } => {
                    clients.set_option(client, id, value).await?
                }
            }),
            "quota" => self.result(&of_client()?.client.quota().await?),
            "doctor" => self.result(&of_client()?.client.doctor().await),
            "install" => self.result(&of_client()?.client.install(drop).await.map(drop)?),
            "session/history" => {
                let session = of_session()?;
                block_in_place(|| session.history().map(|messages| self.result(&messages)))?
            }
            "session/remove" => self.result(&of_session()?.remove().await?),
            "sessions/list" => {
                let store = of_client()?.client.sessions()?;
                let names = block_in_place(|| store.list())?.into_iter().map(|it| Ok(it?.name));
                self.result(&names.collect::<Result<Vec<_>, Error>>()?)
            }
            "agents" => {
                let known = || clients.config()?.known_agents().collect::<Result<Vec<_>, _>>();
                self.result(&block_in_place(known)?)
            }
            _ => return Err(Fault::unknown_method(method)),
        })
    }

    fn result(&self, result: &impl Serialize) -> Line {
        Line::result(&self.id, result)
    }
}
