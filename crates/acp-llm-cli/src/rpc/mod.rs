//! The library's `Client` as JSON-RPC; docs/reference/rpc.md has the protocol.

mod clients;
mod hints;
pub(crate) mod messages;
mod methods;
mod peer;
pub(crate) mod remote;
pub(crate) mod stdio;
pub(crate) mod traces;
mod turns;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use acp_llm::{Error, ErrorKind};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

pub(crate) use self::clients::Clients;
use self::messages::{Ack, Cancel, Fault, Id};
use self::peer::Peer;
use self::turns::Control;
use self::wire::Incoming;

const MOST_REQUESTS: usize = 16_384;
/// How long a host that has closed our input has to read the last replies.
const TIME_TO_READ: Duration = Duration::from_millis(500);

struct Server {
    peer: Peer,
    clients: Arc<Clients>,
    tasks: JoinSet<Id>,
    running: HashMap<Id, Arc<Control>>,
}

/// Serves one host until its input ends.
pub(crate) async fn serve(
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Send + Unpin + 'static,
    clients: Arc<Clients>,
) {
    let (mut incoming, peer) = (wire::Reader::of_host(input), Peer::new(wire::write(output)));
    let mut server = Server { peer, clients, tasks: JoinSet::new(), running: HashMap::new() };
    loop {
        tokio::select! {
            Some(done) = server.tasks.join_next() => done.iter().for_each(|id| server.forget(id)),
            message = incoming.next() => match message {
                Some(message) => server.take(message).await,
                None => break,
            },
        }
    }
    let Server { peer, clients, tasks, running } = server;
    running.values().for_each(|control| control.cancel());
    clients.close_all().await;
    let last_replies = async {
        tasks.join_all().await;
        peer.flush().await;
    };
    let _ = tokio::time::timeout(TIME_TO_READ, last_replies).await;
}

impl Server {
    async fn take(&mut self, message: Incoming) {
        match message {
            Incoming::Unreadable(id, fault) => self.peer.fail(id, fault).await,
            Incoming::Reply(id, result) => self.peer.take_reply(&id, result.ok()),
            Incoming::Notification(method, params) => match &*method {
                "cancel" if let Ok(Cancel { id }) = params.read() => {
                    self.running.get(&id).inspect(|control| control.cancel());
                }
                "ack" if let Ok(Ack { id, count }) = params.read() => {
                    self.running.get(&id).inspect(|control| control.acknowledge(count));
                }
                _ => {}
            },
            Incoming::Request(id, method, params) => {
                if let Err(fault) = self.check_room_for(&id) {
                    return self.peer.fail(Some(id), fault).await;
                }
                let control = Arc::new(Control::default());
                self.running.insert(id.clone(), control.clone());
                let call = methods::HostRequest {
                    id,
                    control,
                    peer: self.peer.clone(),
                    clients: self.clients.clone(),
                };
                self.tasks.spawn(call.answer(method, params));
            }
        }
    }

    fn check_room_for(&self, id: &Id) -> Result<(), Fault> {
        if self.running.get(id).is_some_and(|control| !control.is_done()) {
            return Err(Fault::invalid_request("a request with this id is still running"));
        }
        if self.running.len() >= MOST_REQUESTS {
            let message = format!("{MOST_REQUESTS} requests are running; wait for one to end");
            return Err(Error::new(ErrorKind::Overloaded, message).into());
        }
        Ok(())
    }

    /// The host may have used the id again since it read the reply.
    fn forget(&mut self, id: &Id) {
        if self.running.get(id).is_some_and(|control| control.is_done()) {
            self.running.remove(id);
        }
    }
}
