//! Named sessions on disk: one JSON file each, replaced whole, beside a lock file.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::config::places;
use crate::pool::closed_error;
use crate::types::{Error, ErrorKind, Message, Result, SystemPrompt, join_paragraphs};
use crate::util::offload;

const VERSION: u64 = 1;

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
        let mut sessions: Vec<_> = files.filter_map(|path| read(&path).transpose()).collect();
        sessions.sort_by_key(|it| std::cmp::Reverse(it.as_ref().ok().map(|it| it.updated)));
        Ok(sessions)
    }

    /// The session of that name, if there is one.
    pub fn get(&self, name: &str) -> Result<Option<StoredSession>> {
        read(&self.path(name, "json")?)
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
        let bytes =
            off_thread(move || Ok(fs::read(self.path(&name, "json")?).ok())).await.ok()??;
        offload::sized(bytes.len(), || serde_json::from_slice::<Moved>(&bytes).ok()?.fallback)
    }

    /// Waits its turn. It polls, since a thread blocked on a lock could not be cancelled.
    pub(crate) async fn lock(&self, name: &str, on_wait: impl FnOnce()) -> Result<SessionLock> {
        let path = self.path(name, "lock")?;
        let create = || places::private_file().truncate(false).open(&path);
        let open = || {
            offload::blocking(|| {
                places::create_private_dir(&self.directory).and_then(|()| create())
            })
            .map_err(|cause| failed("write", &path, cause))
        };
        let mut file = open()?;
        let (mut on_wait, mut pause) = (Some(on_wait), Duration::from_millis(1));
        loop {
            match file.try_lock() {
                // Whoever held the lock has removed the session, and the file with it.
                Ok(()) if !is_at(&file, &path) => file = open()?,
                Ok(()) => return Ok(SessionLock { store: self.clone(), name: name.into(), file }),
                Err(TryLockError::Error(cause)) => return Err(failed("lock", &path, cause)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(pause).await,
            }
            pause = (pause * 2).min(Duration::from_millis(50));
            // A process that is being started holds a copy of every lock for a moment.
            on_wait
                .take_if(|_| pause >= Duration::from_millis(50))
                .into_iter()
                .for_each(|tell| tell());
        }
    }

    /// Any name is safe in it, also where letter case is ignored.
    fn path(&self, name: &str, extension: &str) -> Result<PathBuf> {
        if name.trim().is_empty() || name.len() > 4096 {
            return Err(Error::invalid("a session needs a name of 1 to 4096 bytes"));
        }
        let readable =
            name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
        let unique = blake3::hash(name.as_bytes()).to_hex();
        Ok(self.directory.join(format!(
            "{}-{}.{extension}",
            String::from_iter(readable),
            &unique[..16]
        )))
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
    /// Removes the session's files. Tells whether it existed.
    pub(crate) fn remove(self) -> Result<bool> {
        let path = |extension| self.store.path(&self.name, extension);
        let existed = match fs::remove_file(path("json")?) {
            Ok(()) => true,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => false,
            Err(cause) => return Err(failed("remove", &path("json")?, cause)),
        };
        for extension in ["new", "lock"] {
            let _ = fs::remove_file(path(extension)?);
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

    pub(crate) async fn read(&self) -> Result<StoredSession> {
        let (store, name) = (self.store.clone(), self.name.clone());
        let stored = off_thread(move || store.get(&name)).await?;
        Ok(stored
            .unwrap_or_else(|| StoredSession { name: self.name.clone(), ..Default::default() }))
    }

    /// The writing thread shares the lock, so that a cancelled call cannot replace the file
    /// after its lock has passed to another.
    pub(crate) async fn write(&self, session: &mut StoredSession) -> Result<()> {
        let (path, draft) =
            (self.store.path(&self.name, "json")?, self.store.path(&self.name, "new")?);
        session.version = VERSION;
        session.updated = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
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
                fs::rename(&draft, &path)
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

fn read(path: &Path) -> Result<Option<StoredSession>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let bytes = match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(|cause| failed("read", path, cause))?,
    };
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let mut parser = serde_json::Deserializer::from_slice(json);
    // An activity's input may be nested up to the usual limit, and lies deeper still in here.
    parser.disable_recursion_limit();
    let session = StoredSession::deserialize(&mut parser).and_then(|it| parser.end().map(|()| it));
    let version = session.as_ref().map(|it| it.version).ok();
    let version =
        version.or_else(|| serde_json::from_slice::<Versioned>(json).ok().map(|it| it.version));
    let fault = match (session, version) {
        (_, Some(version)) if version > VERSION => {
            format!("has format {version}, from a newer acp-llm; upgrade to use it")
        }
        (Ok(session), _) => return Ok(Some(session)),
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
