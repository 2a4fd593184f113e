//! A connection to an agent that the caller has made.

use parking_lot::Mutex;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::util::random_hex;

pub(crate) type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// It can be opened once. In a key it equals no other.
#[derive(Serialize)]
pub(crate) struct GivenStreams {
    #[serde(skip)]
    unopened: Mutex<Option<Streams>>,
    identity: String,
}

impl GivenStreams {
    pub(crate) fn new(streams: Streams) -> Self {
        Self { unopened: Mutex::new(Some(streams)), identity: random_hex() }
    }

    pub(crate) fn open(&self) -> Option<Streams> {
        self.unopened.lock().take()
    }
}
