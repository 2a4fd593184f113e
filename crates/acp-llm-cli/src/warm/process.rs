//! The background process: it answers greetings, serves one command at a time, and ends when idle.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use acp_llm::internal::tree_memory;
use acp_llm::{Client, ClientBuilder, Pool, PoolLimits};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Mutex, watch};
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::greeting::{self, Answer, Greeting, Wish};
use super::kept::Kept;
use super::{Status, detach, identity, seats};
use crate::failure::Failure;
use crate::rpc::{self, Clients};

/// How long the command that started it has to call.
const TIME_TO_CALL: Duration = Duration::from_secs(10);
const LONGEST_STAY: Duration = Duration::from_secs(365 * 24 * 3600);

struct Process {
    secret: String,
    /// A command holds it from its greeting until all is ready for the next.
    kept: Mutex<Option<Kept>>,
    summary: watch::Sender<Summary>,
    stopped: CancellationToken,
}

#[derive(Default)]
struct Summary {
    /// None while a command uses it.
    ends_at: Option<Instant>,
    has_served: bool,
    agent: String,
    directory: Option<String>,
    pool: Option<Pool>,
    restarts: usize,
    session_names: BTreeSet<String>,
}

pub(crate) fn run(seat: usize) -> Result<(), Failure> {
    let (listener, secret) = detach::from_the_caller()?;
    let seat = seats::all()?.into_iter().nth(seat).ok_or(io::Error::other("no such seat"))?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(1);
    crate::block_on_runtime(runtime, async {
        let summary =
            Summary { ends_at: Some(Instant::now() + TIME_TO_CALL), ..Summary::default() };
        let (summary, stopped) = (watch::Sender::new(summary), CancellationToken::new());
        let process = Arc::new(Process { secret, kept: Mutex::default(), summary, stopped });
        tokio::select! {
            () = process.accept(UnixListener::from_std(listener)?) => {}
            () = seat.until_lost() => process.stopped.cancel(),
        }
        if let Some(kept) = &*process.kept.lock().await {
            kept.pool.close().await;
        }
        seat.leave();
        Ok(())
    })
}

impl Process {
    async fn accept(self: &Arc<Self>, listener: UnixListener) {
        let mut summary = self.summary.subscribe();
        while !self.stopped.is_cancelled() {
            let ends_at = summary.borrow_and_update().ends_at;
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((socket, _)) => drop(tokio::spawn(self.clone().answer(socket))),
                    Err(_) => self.stopped.cancel(),
                },
                () = sleep_until(ends_at.unwrap_or_else(Instant::now)), if ends_at.is_some() => {
                    self.stopped.cancel();
                }
                _ = summary.changed() => {}
                () = self.stopped.cancelled() => {}
            }
        }
    }

    async fn answer(self: Arc<Self>, mut socket: UnixStream) -> io::Result<()> {
        let is_to_stop = match greeting::read(&mut socket).await? {
            Greeting::Use(wish) => return self.serve(socket, &wish).await,
            Greeting::Status => false,
            Greeting::Stop => true,
            Greeting::Release(name) if self.is_idle_with(&name) => true,
            Greeting::Release(_) | Greeting::Ping => return Ok(()),
        };
        let answered = greeting::write(&mut socket, &Answer::Status(self.status())).await;
        if is_to_stop {
            self.stopped.cancel();
            // The caller learns of our end from the socket's.
            std::future::pending::<()>().await;
        }
        answered
    }

    async fn serve(&self, mut socket: UnixStream, wish: &Wish) -> io::Result<()> {
        let (builder, limits, client) = match block_in_place(|| self.admit(&socket, wish)) {
            Ok(admitted) => admitted,
            Err(cause) => {
                let refused =
                    greeting::write(&mut socket, &Answer::Refused(cause.to_string())).await;
                if !self.summary.borrow().has_served {
                    self.stopped.cancel();
                }
                return refused;
            }
        };
        let mut kept = self.kept.lock().await;
        if self.stopped.is_cancelled() {
            return Ok(());
        }
        let kept = kept.get_or_insert_with(|| Kept::new(limits));
        let outcome = self.serve_with(kept, socket, wish, (builder, client)).await;
        outcome.inspect_err(|_| self.stopped.cancel())
    }

    /// `client` has a pool of its own, and is only looked at.
    async fn serve_with(
        &self,
        kept: &mut Kept,
        mut socket: UnixStream,
        wish: &Wish,
        (builder, client): (ClientBuilder, Client),
    ) -> io::Result<()> {
        let in_pool = |kept: &Kept| {
            let state = (Some(Pool::clone(&kept.pool)), kept.restarts);
            self.summary.send_modify(|it| (it.pool, it.restarts) = state);
            builder.clone().pool(Pool::clone(&kept.pool)).build().map_err(io::Error::other)
        };
        self.summary.send_modify(|it| {
            (it.ends_at, it.has_served, it.agent) = (None, true, client.agent().into());
            it.directory = client.workspace().map(|path| path.display().to_string());
            it.session_names.extend(wish.session.clone());
        });
        kept.refresh(&client).await;
        let clients = Arc::new(Clients::of_one(in_pool(kept)?, builder.clone(), kept.pool.clone()));
        greeting::write(&mut socket, &Answer::Ready).await?;
        // The command ends when the socket does, which must be after all that its turns started.
        let held_open = std::os::unix::net::UnixStream::from(socket.as_fd().try_clone_to_owned()?);
        let (input, output) = tokio::io::split(socket);
        rpc::serve(input, output, clients.clone()).await;
        let traces = std::mem::take(&mut *clients.traces.lock());
        kept.clear(&client, &traces).await;
        let is_worth_keeping = traces.has_answered || kept.pool.status().processes > 0;
        self.summary.send_modify(|it| {
            it.ends_at = Some(Instant::now() + wish.order.keep.min(LONGEST_STAY));
            it.session_names.extend(traces.last_session.clone());
        });
        if !is_worth_keeping {
            self.stopped.cancel();
        }
        _ = held_open.shutdown(std::net::Shutdown::Both);
        if !self.stopped.is_cancelled() {
            kept.refresh(&client).await;
            // Opening a named session stores the client's model, over one that was set.
            kept.start_ahead(
                in_pool(kept)?,
                traces.last_session.filter(|_| !traces.has_set_options),
            );
        }
        Ok(())
    }

    fn admit(
        &self,
        socket: &UnixStream,
        wish: &Wish,
    ) -> io::Result<(ClientBuilder, PoolLimits, Client)> {
        let peer = socket.peer_cred()?;
        let is_like_us = peer.uid() == rustix::process::geteuid().as_raw()
            && peer.pid().is_some_and(identity::shares_our_sandbox)
            && blake3::hash(wish.secret.as_bytes()) == blake3::hash(self.secret.as_bytes());
        if !is_like_us {
            return Err(io::Error::other("the background process is in another sandbox"));
        }
        let differs = || {
            let cause = "the background process does not get the same settings";
            io::Error::other(format!("{cause}; give them in files, and not in pipes"))
        };
        let (mut builder, limits) = wish.order.builder().map_err(|_| differs())?;
        if wish.asks_permission {
            builder = Clients::asking_the_host(builder);
        }
        let client = builder.clone().build().map_err(|_| differs())?;
        if identity::key(&client, wish.room)? != wish.key || client.whole_key() != wish.client {
            return Err(differs());
        }
        let [processes, sessions, queue] = wish.room;
        Ok((builder, PoolLimits { processes, sessions, queue, ..limits }, client))
    }

    fn is_idle_with(&self, session: &str) -> bool {
        let summary = self.summary.borrow();
        summary.ends_at.is_some() && summary.session_names.contains(session)
    }

    fn status(&self) -> Status {
        let memory_bytes = block_in_place(|| tree_memory(std::process::id()));
        let summary = self.summary.borrow();
        let held = summary.pool.as_ref().map(Pool::status).unwrap_or_default();
        let left = summary.ends_at.map(|at| at.saturating_duration_since(Instant::now()));
        Status {
            pid: std::process::id(),
            agent: summary.agent.clone(),
            directory: summary.directory.clone(),
            processes: held.processes,
            sessions: held.sessions,
            restarts: summary.restarts,
            memory_bytes,
            is_stuck: false,
            seconds_left: left.map(|it| it.as_secs()),
        }
    }
}
