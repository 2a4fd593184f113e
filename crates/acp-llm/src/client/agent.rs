use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::config::{CUSTOM_AGENT, GivenStreams};
use crate::profile::{Profile, split_command};
use crate::types::{Error, Result};

/// Which agent a client talks to. A string is the name of a known one, such as `"claude"`.
#[derive(Clone)]
pub struct Agent {
    pub(super) name: String,
    /// None if it is to be looked up by name.
    pub(super) profile: Option<Profile>,
    pub(super) streams: Option<Arc<GivenStreams>>,
}

impl Agent {
    /// Any program that speaks ACP, with its arguments. It is called `custom`.
    pub fn command(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::with_profile(CUSTOM_AGENT, Profile::command(words))
    }

    /// Like [`command`](Self::command), from one line. Quotes group words; no shell is involved.
    pub fn command_line(line: &str) -> Result<Self> {
        split_command(line).map(Self::command).ok_or_else(|| {
            Error::invalid("the agent's command is empty or has a quote that is not closed")
        })
    }

    /// An agent with a profile of your own. To change a known one, see
    /// [`Config::set_agent`](crate::Config::set_agent).
    pub fn with_profile(name: impl Into<String>, profile: Profile) -> Self {
        Self { name: name.into(), profile: Some(profile), streams: None }
    }

    /// An agent at the other end of a connection of your own. It is called `custom`.
    pub fn connection(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let streams = GivenStreams::new((Box::new(reader), Box::new(writer)));
        Self {
            streams: Some(Arc::new(streams)),
            ..Self::with_profile(CUSTOM_AGENT, Profile::default())
        }
    }
}

impl From<String> for Agent {
    fn from(name: String) -> Self {
        Self { name: name.trim().to_lowercase(), profile: None, streams: None }
    }
}

impl From<&String> for Agent {
    fn from(name: &String) -> Self {
        name.clone().into()
    }
}

impl From<&str> for Agent {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Agent").field(&self.name).finish()
    }
}
