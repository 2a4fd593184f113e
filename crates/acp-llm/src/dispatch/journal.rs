//! The changes to a named session that its file does not hold yet, one JSON line each.
//!
//! Replacing a file safely means waiting for the disk. Adding a line does not: it outlives the
//! process at once, and if the power fails, a torn line just ends the journal. The first line is
//! the digest of the file that the changes follow, so they are never applied to another.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::StoredSession;
use super::store::{AgentSessionRef, ForkPoint, parse};
use crate::config::places;
use crate::types::Message;

/// What a turn changes as a rule. Any other change replaces the session's file.
#[derive(Serialize, Deserialize)]
struct Change<'a> {
    updated: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    agent_session: Option<AgentSessionRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fork_point: Option<ForkPoint>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    added: Cow<'a, [Message]>,
}

pub(super) struct Journal {
    path: PathBuf,
    heading: String,
    /// How many of its bytes are sound.
    length: u64,
    /// Whether more follows them.
    is_torn: bool,
    file: Option<File>,
    /// What no [`Change`] can alter.
    fixed: StoredSession,
    messages: usize,
}

impl Journal {
    /// Applies `content`, which was read from `path`, to the session that was read from `base`.
    pub(super) fn replay(
        path: PathBuf,
        content: &[u8],
        base: &[u8],
        session: &mut StoredSession,
    ) -> Self {
        let heading = format!("\"{}\"\n", blake3::hash(base).to_hex());
        let mut length = 0;
        if let Some(mut rest) = content.strip_prefix(heading.as_bytes()) {
            while let Some(end) = memchr::memchr(b'\n', rest)
                && let Ok(Change { updated, agent_session, fork_point, added }) =
                    parse(&rest[..end])
            {
                (session.updated, session.agent_session) = (updated, agent_session);
                session.fork_point = fork_point;
                session.messages.extend(added.into_owned());
                rest = &rest[end + 1..];
            }
            length = content.len() - rest.len();
        }
        Self {
            path,
            heading,
            length: length as u64,
            is_torn: length < content.len(),
            file: None,
            fixed: fixed_part(session),
            messages: session.messages.len(),
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_empty(&self) -> bool {
        self.length == 0 && !self.is_torn
    }

    /// Whether `session`, whose earlier messages are as they were, differs by no more than a line.
    pub(super) fn can_hold(&self, session: &mut StoredSession) -> bool {
        session.messages.len() >= self.messages && fixed_part(session) == self.fixed
    }

    /// The messages that it does not have yet.
    pub(super) fn lacks<'a>(&self, session: &'a StoredSession) -> &'a [Message] {
        &session.messages[self.messages..]
    }

    /// If this fails, the journal is left as it was.
    pub(super) fn add(&mut self, session: &StoredSession) -> io::Result<()> {
        let change = Change {
            updated: session.updated,
            agent_session: session.agent_session.clone(),
            fork_point: session.fork_point.clone(),
            added: self.lacks(session).into(),
        };
        let mut line = if self.length == 0 { self.heading.clone().into() } else { Vec::new() };
        serde_json::to_writer(&mut line, &change)?;
        line.push(b'\n');
        if let Err(cause) = self.append(&line) {
            (self.file, self.is_torn) = (None, true);
            let _ = self.drop_torn_end();
            return Err(cause);
        }
        (self.length, self.messages) = (self.length + line.len() as u64, session.messages.len());
        Ok(())
    }

    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        if self.is_torn {
            self.drop_torn_end()?;
        }
        let file = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(places::private_file().append(true).open(&self.path)?),
        };
        file.write_all(line)
    }

    fn drop_torn_end(&mut self) -> io::Result<()> {
        match self.length {
            0 => fs::remove_file(&self.path)?,
            length => File::options().write(true).open(&self.path)?.set_len(length)?,
        }
        self.is_torn = false;
        Ok(())
    }
}

fn fixed_part(session: &mut StoredSession) -> StoredSession {
    let messages = std::mem::take(&mut session.messages);
    let rest = session.clone();
    session.messages = messages;
    StoredSession { updated: 0, agent_session: None, fork_point: None, ..rest }
}
