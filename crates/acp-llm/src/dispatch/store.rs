//! Named sessions on disk: one JSON file each, replaced whole, beside a lock file and, for a moment
//! after a turn, a [`Journal`].

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::journal::Journal;
use crate::config::places;
use crate::pool::closed_error;
use crate::types::{Error, ErrorKind, Message, Result, SystemPrompt, join_paragraphs};
use crate::util::offload;

const VERSION: u64 = 1;
const JOURNAL: &str = "journal";
/// A process that is being started holds a copy of every lock for a moment.
const MOMENT: Duration = Duration::from_millis(50);

/// A named session as it is stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredSession {
    pub(super) version: u64,
    /// Its name.
    pub name: String,
    /// The agent that answered last.
    pub agent: String,
    /// Where that agent worked; none for a plain model.
    pub directory: Option<PathBuf>,
    /// The model that was chosen for it.
    pub model: Option<String>,
    /// The effort that was chosen for it.
    pub effort: Option<String>,
    /// When it was last written, in seconds since 1970.
    pub updated: u64,
    pub(crate) system: SystemPrompt,
    /// The agent's session that has seen exactly these messages. It is cleared during a turn.
    pub(crate) agent_session: Option<AgentSessionRef>,
    /// The id of the agent's session that it took over.
    pub(crate) adopted: Option<String>,
    /// It was adopted from an agent that did not replay the messages before that.
    pub(crate) begins_midway: bool,
    /// Where the agent can fork its session after the last turn that ended well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fork_point: Option<ForkPoint>,
    /// The sessions that agents have stored for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) copies: Vec<AgentCopy>,
    /// The fallback that gave the last answer, as the user named it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fallback: Option<String>,
    /// What it had before a fallback took over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) moved_from: Option<Home>,
    /// The conversation.
    pub messages: Vec<Message>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Home {
    pub agent: String,
    pub model: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AgentSessionRef {
    pub id: String,
    /// False while it waits for tool results: what the agent has stored is half a turn.
    pub resumable: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ForkPoint {
    pub session: String,
    pub cursor: String,
    /// How many of the messages come before it.
    pub messages: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AgentCopy {
    pub agent: String,
    pub id: String,
}

impl StoredSession {
    /// Whether it runs or has run in the agent's session with this [id](crate::OwnSession::id).
    pub fn has_agent_session(&self, id: &str) -> bool {
        let current = self.agent_session.iter().map(|it| &it.id);
        current.chain(&self.adopted).chain(self.copies.iter().map(|it| &it.id)).any(|it| it == id)
    }

    /// Those that agents have stored for it, the one that it took over among them.
    pub(crate) fn all_copies(&self) -> Vec<AgentCopy> {
        let current = self.agent_session.as_ref().filter(|_| self.directory.is_some());
        let current = current.map(|it| AgentCopy { agent: self.agent.clone(), id: it.id.clone() });
        self.copies.iter().cloned().chain(current.filter(|it| !self.copies.contains(it))).collect()
    }

    /// The system prompt that was given for it, whether it replaces the agent's or follows it.
    pub fn system_prompt(&self) -> Option<String> {
        join_paragraphs(self.system.replace.clone(), self.system.append.clone())
    }
}

/// The named sessions of one state directory.
#[derive(Debug, Clone)]
pub struct SessionStore {
    directory: PathBuf,
}

/// The right to use one named session. It ends when dropped, or with the process.
pub(crate) struct SessionLock {
    store: SessionStore,
    name: String,
    /// The session's own file.
    path: PathBuf,
    file: File,
}

impl SessionStore {
    /// The user's store: in `ACP_LLM_STATE_DIR`, or else in the platform's usual place.
    pub fn open_default() -> Result<Self> {
        Ok(Self::in_state_dir(places::state_dir()?))
    }

    /// The store in another state directory.
    pub fn in_state_dir(state_dir: impl AsRef<Path>) -> Self {
        Self { directory: state_dir.as_ref().join("sessions") }
    }

    /// Every session, the newest first, and then an error for each file that cannot be read.
    pub fn list(&self) -> Result<Vec<Result<StoredSession>>> {
        let entries = match fs::read_dir(&self.directory) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>),
        };
        let paths = entries.map_err(|cause| failed("read", &self.directory, cause))?;
        let paths = paths.iter().map(fs::DirEntry::path);
        let files = paths.filter(|path| path.extension().is_some_and(|it| it == "json"));
        let mut sessions: Vec<_> =
            files.filter_map(|path| read_session(&path).transpose()).collect();
        sessions.sort_by_key(|it| std::cmp::Reverse(it.as_ref().ok().map(|it| it.updated)));
        Ok(sessions)
    }

    /// The session of that name, if there is one.
    pub fn get(&self, name: &str) -> Result<Option<StoredSession>> {
        read_session(&self.path(name)?)
    }

    /// Removes a session, even a damaged one, once no turn is using it. Tells whether it existed.
    /// To delete the agent's own copy too, use [`Session::remove`](crate::Session::remove).
    pub async fn remove(&self, name: &str) -> Result<bool> {
        self.lock(name, || ()).await?.remove()
    }

    /// The session's `fallback`, read without building its messages.
    pub(super) async fn fallback_of(self, name: String) -> Option<String> {
        #[derive(Deserialize)]
        struct Moved {
            fallback: Option<String>,
        }
        let bytes = off_thread(move || Ok(fs::read(self.path(&name)?).ok())).await.ok()??;
        offload::sized(bytes.len(), || serde_json::from_slice::<Moved>(&bytes).ok()?.fallback)
    }

    /// Waits its turn. It polls, since a thread blocked on a lock could not be cancelled.
    pub(crate) async fn lock(&self, name: &str, on_wait: impl FnOnce()) -> Result<SessionLock> {
        let own = self.path(name)?;
        let path = own.with_extension("lock");
        let create = || places::private_file().truncate(false).open(&path);
        let with_directory =
            |_| places::create_private_dir(&self.directory).and_then(|()| create());
        let open =
            || create().or_else(with_directory).map_err(|cause| failed("write", &path, cause));
        let mut file = open()?;
        let (mut on_wait, mut pause) = (Some(on_wait), Duration::from_millis(1));
        loop {
            match file.try_lock() {
                // Whoever held the lock has removed the session, and the file with it.
                Ok(()) if !is_at(&file, &path) => file = open()?,
                Ok(()) => {
                    return Ok(SessionLock {
                        store: self.clone(),
                        name: name.into(),
                        path: own,
                        file,
                    });
                }
                Err(TryLockError::Error(cause)) => return Err(failed("lock", &path, cause)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(pause).await,
            }
            pause = (pause * 2).min(MOMENT);
            on_wait.take_if(|_| pause >= MOMENT).into_iter().for_each(|tell| tell());
        }
    }

    /// Writes a session's journal into its file. If the session is in use, its user will.
    pub(super) async fn fold_journal(&self, name: &str) -> Result<()> {
        if !self.path(name)?.with_extension(JOURNAL).exists() {
            return Ok(());
        }
        let Ok(lock) = tokio::time::timeout(MOMENT, self.lock(name, || ())).await else {
            return Ok(());
        };
        let lock = lock?;
        match read(&lock.path)? {
            Some((session, _)) => lock.replace(&session).await,
            None => lock.remove().map(drop),
        }
    }

    /// Any name is safe in it, also where letter case is ignored.
    fn path(&self, name: &str) -> Result<PathBuf> {
        if name.trim().is_empty() || name.len() > 4096 {
            return Err(Error::invalid("a session needs a name of 1 to 4096 bytes"));
        }
        let readable =
            name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
        let unique = blake3::hash(name.as_bytes()).to_hex();
        Ok(self.directory.join(format!("{}-{}.json", String::from_iter(readable), &unique[..16])))
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let ours = file.try_clone().and_then(same_file::Handle::from_file);
    match same_file::Handle::from_path(path) {
        Ok(there) => ours.map_or(true, |ours| ours == there),
        Err(cause) => cause.kind() != io::ErrorKind::NotFound,
    }
}

impl SessionLock {
    pub(super) fn store(&self) -> &SessionStore {
        &self.store
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Removes the session's files. Tells whether it existed.
    pub(crate) fn remove(self) -> Result<bool> {
        let existed = match fs::remove_file(&self.path) {
            Ok(()) => true,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => false,
            Err(cause) => return Err(failed("remove", &self.path, cause)),
        };
        for extension in [JOURNAL, "new", "lock"] {
            let _ = fs::remove_file(self.path.with_extension(extension));
        }
        Ok(existed)
    }

    /// The other session that an agent has stored `id` for, if any.
    pub(crate) async fn owner_of(&self, id: &str) -> Result<Option<StoredSession>> {
        let (store, name, id) = (self.store.clone(), self.name.clone(), id.to_owned());
        let owns = move |it: &StoredSession| {
            it.name != name && it.all_copies().iter().any(|it| it.id == id)
        };
        off_thread(move || Ok(store.list()?.into_iter().flatten().find(owns))).await
    }

    /// The session, and its journal if it has been stored before.
    pub(super) fn read(&self) -> Result<(StoredSession, Option<Journal>)> {
        Ok(match read(&self.path)? {
            Some((session, journal)) => (session, Some(journal)),
            None => (StoredSession { name: self.name.clone(), ..Default::default() }, None),
        })
    }

    /// Stores the session: in its journal if that can hold the change, and else in its file.
    pub(super) async fn write(
        &self,
        session: &mut StoredSession,
        journal: &mut Option<Journal>,
    ) -> Result<()> {
        session.version = VERSION;
        session.updated = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        journal.take_if(|journal| !journal.can_hold(session));
        let Some(journal) = journal else { return self.replace(session).await };
        let size = journal.lacks(session).iter().map(Message::size).sum();
        offload::sized(size, || journal.add(session))
            .map_err(|cause| failed("write", journal.path(), cause))
    }

    /// The writing thread shares the lock, so that a cancelled call cannot replace the file
    /// after its lock has passed to another.
    async fn replace(&self, session: &StoredSession) -> Result<()> {
        let (path, draft) = (self.path.clone(), self.path.with_extension("new"));
        let size = session.messages.iter().map(Message::size).sum();
        let bytes = offload::sized(size, || serde_json::to_vec(session))
            .map_err(|cause| failed("write", &path, cause))?;
        let lock = self.file.try_clone().map_err(|cause| failed("lock", &path, cause))?;
        off_thread(move || {
            let _held_until_done = lock;
            let replace = || {
                let mut file = places::private_file().truncate(true).open(&draft)?;
                file.write_all(&bytes)?;
                file.sync_data()?;
                fs::rename(&draft, &path)?;
                // One that stays is harmless, as it names the file that it follows.
                let _ = fs::remove_file(path.with_extension(JOURNAL));
                io::Result::Ok(())
            };
            replace().map_err(|cause| {
                let _ = fs::remove_file(&draft);
                failed("write", &path, cause)
            })
        })
        .await
    }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(closed_error()))
}

fn read_session(path: &Path) -> Result<Option<StoredSession>> {
    Ok(read(path)?.map(|(session, _)| session))
}

fn read(path: &Path) -> Result<Option<(StoredSession, Journal)>> {
    // The journal comes first. If it is folded meanwhile, the file then has all that it had.
    let journal = path.with_extension(JOURNAL);
    let changes = read_bytes(&journal)?.unwrap_or_default();
    let Some(bytes) = read_bytes(path)? else { return Ok(None) };
    offload::sized(bytes.len() + changes.len(), || {
        let mut session = session_in(&bytes, path)?;
        let journal = Journal::replay(journal, &changes, &bytes, &mut session);
        Ok(Some((session, journal)))
    })
}

fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    let read_all = |file: File| {
        let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
        let room = usize::try_from(size).map_err(io::Error::other)?;
        bytes.try_reserve_exact(room)?;
        offload::sized(room, || file.take(size).read_to_end(&mut bytes)).map(|_| Some(bytes))
    };
    match File::open(path).and_then(read_all) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map_err(|cause| failed("read", path, cause)),
    }
}

pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    // An activity's input may be nested up to the usual limit, and lies deeper still in here.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).and_then(|it| parser.end().map(|()| it))
}

fn session_in(bytes: &[u8], path: &Path) -> Result<StoredSession> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let session = parse::<StoredSession>(json);
    let version = session.as_ref().map(|it| it.version).ok();
    let version =
        version.or_else(|| serde_json::from_slice::<Versioned>(json).ok().map(|it| it.version));
    let fault = match (session, version) {
        (_, Some(version)) if version > VERSION => {
            format!("has format {version}, from a newer acp-llm; upgrade to use it")
        }
        (Ok(session), _) => return Ok(session),
        (Err(cause), _) => {
            let place = format!("line {}, column {}", cause.line(), cause.column());
            format!("is damaged at {place}; mend it, remove the session, or use another name")
        }
    };
    Err(Error::new(ErrorKind::Storage, format!("the session file {} {fault}", path.display())))
}

fn failed(
    action: &str,
    path: &Path,
    cause: impl std::error::Error + Send + Sync + 'static,
) -> Error {
    let step = "fix that, or set ACP_LLM_STATE_DIR to another directory";
    Error::new(ErrorKind::Storage, format!("cannot {action} {}: {cause}; {step}", path.display()))
        .with_source(cause)
}
