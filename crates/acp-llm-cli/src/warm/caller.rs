//! Finds or starts a command's background process, and asks all of them for things.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use acp_llm::Client;
use acp_llm::internal::{Command, start_in_background};
use futures_util::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::greeting::{self, Answer, Greeting, Wish};
use super::seats::{self, Seat, Taken};
use super::{Order, Status, identity};
use crate::rpc::remote::Remote;

/// A process that is alive may first have to end the agent of a command that was killed.
const TIME_TO_GET_READY: Duration = Duration::from_secs(6);
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);
const MOST_UNANSWERED_PINGS: u8 = 5;
const TIME_TO_END: Duration = Duration::from_secs(7);

pub(crate) struct Connection {
    pub remote: Remote,
    taken: Taken,
    _watch: AbortOnDropHandle<()>,
}

/// None if every seat is in use.
pub(crate) async fn connect(
    client: &Client,
    order: Order,
    session: Option<&str>,
) -> io::Result<Option<Connection>> {
    let limits = client.pool().limits();
    let room = [limits.processes, limits.sessions, limits.queue];
    let key = identity::key(client, room)?;
    let Some(taken) = seats::take(&key)? else { return Ok(None) };
    let (asks_permission, session) = (client.asks_permission(), session.map(Into::into));
    let (secret, whole) = (String::new(), client.whole_key());
    let wish = Wish { key, client: whole, secret, order, asks_permission, room, session };
    let socket = match use_running(&taken.seat, &wish).await {
        Ok(socket) => socket,
        Err(cause) => {
            if is_silence(&cause) {
                kill(&taken.seat);
            }
            start(&taken, wish).await?
        }
    };
    taken.note_use();
    let (input, output) = socket.into_split();
    let _watch = AbortOnDropHandle::new(tokio::spawn(kill_when_stuck(taken.seat.clone())));
    Ok(Some(Connection { remote: Remote::new(input, output, client.clone()), taken, _watch }))
}

/// The call's deadlines are kept there, and so is its session's lock. Counting pings, and not
/// time, allows for a command that was itself suspended.
async fn kill_when_stuck(seat: Seat) {
    let mut unanswered = 0;
    while unanswered < MOST_UNANSWERED_PINGS {
        if unanswered == 0 {
            sleep(TIME_TO_ANSWER).await;
        }
        let outcome = ask(&seat, &Greeting::Ping, TIME_TO_ANSWER).await;
        unanswered = if outcome.is_err_and(|it| is_silence(&it)) { unanswered + 1 } else { 0 };
    }
    kill(&seat);
}

fn is_silence(cause: &io::Error) -> bool {
    cause.kind() == io::ErrorKind::TimedOut
}

/// For a process whose socket takes calls that it does not answer. Its keepers end its agents.
fn kill(seat: &Seat) -> Option<u32> {
    let pid = seat.pid().filter(|pid| identity::secret_of(*pid).is_ok())?;
    kill_process(Pid::from_raw(pid.cast_signed())?, Signal::KILL).ok().map(|()| pid)
}

async fn use_running(seat: &Seat, wish: &Wish) -> io::Result<UnixStream> {
    let pid = seat.pid_with(&wish.key).filter(|pid| identity::shares_our_sandbox(pid));
    let secret = identity::secret_of(pid.ok_or(io::ErrorKind::NotFound)?)?;
    ask_to_use(seat, Wish { secret, ..wish.clone() }).await
}

async fn start(taken: &Taken, wish: Wish) -> io::Result<UnixStream> {
    // The one that had the seat ends in its own time.
    if ask(&taken.seat, &Greeting::Stop, TIME_TO_ANSWER).await.is_err_and(|it| is_silence(&it)) {
        kill(&taken.seat);
    }
    let (listener, secret) = (taken.listen()?, identity::new_secret());
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["keep-warm", &taken.seat.number.to_string()]).env(identity::SECRET, &secret);
    // With the socket as its input, it can be called before it has started.
    let pid = start_in_background(&command, OwnedFd::from(listener).into())?;
    taken.note_process(pid, &wish.key)?;
    ask_to_use(&taken.seat, Wish { secret, ..wish }).await
}

async fn ask_to_use(seat: &Seat, wish: Wish) -> io::Result<UnixStream> {
    match ask(seat, &Greeting::Use(Box::new(wish)), TIME_TO_GET_READY).await? {
        (Answer::Ready, socket) => Ok(socket),
        (Answer::Refused(reason), _) => Err(io::Error::other(reason)),
        (Answer::Status(_), _) => Err(io::ErrorKind::InvalidData.into()),
    }
}

async fn ask(seat: &Seat, message: &Greeting, limit: Duration) -> io::Result<(Answer, UnixStream)> {
    let exchange = async {
        let mut socket = UnixStream::connect(seat.socket()).await?;
        greeting::write(&mut socket, message).await?;
        Ok((greeting::read(&mut socket).await?, socket))
    };
    let silent =
        |_| io::Error::new(io::ErrorKind::TimedOut, "the background process does not answer");
    timeout(limit, exchange).await.map_err(silent)?
}

/// The status of each that takes up the request. One that ends is waited for.
async fn ask_all(message: Greeting, except: Option<&Seat>) -> Vec<Status> {
    let ask_one = async |seat: &Seat| {
        let (status, mut socket) = match ask(seat, &message, TIME_TO_ANSWER).await {
            Ok((Answer::Status(status), socket)) => (status, socket),
            Err(cause) if is_silence(&cause) => {
                let pid = if matches!(message, Greeting::Stop) { kill(seat) } else { seat.pid() };
                return Some(Status { pid: pid?, is_stuck: true, ..Status::default() });
            }
            _ => return None,
        };
        if status.seconds_left.is_some() {
            let _ = timeout(TIME_TO_END, socket.read_u8()).await;
        }
        Some(status)
    };
    let seats = seats::all().unwrap_or_default();
    let answers = join_all(seats.iter().filter(|seat| Some(*seat) != except).map(ask_one)).await;
    answers.into_iter().flatten().collect()
}

pub(crate) async fn statuses() -> Vec<Status> {
    ask_all(Greeting::Status, None).await
}

/// One that a command is using ends with that command.
pub(crate) async fn stop_all() -> Vec<Status> {
    ask_all(Greeting::Stop, None).await
}

/// An agent that has a stored session open may lock it, or write to it again.
pub(crate) async fn release_session(name: &str, ours: Option<&Connection>) {
    ask_all(Greeting::Release(name.into()), ours.map(|it| &it.taken.seat)).await;
}
