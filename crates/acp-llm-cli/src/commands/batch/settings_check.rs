//! Tells a fault of the settings from one of a row: a session without a prompt meets it too.

use acp_llm::{Client, Error, ErrorKind};
use tokio::sync::OnceCell;

use crate::failure::Failure;

pub(super) struct SettingsCheck<'a> {
    client: &'a Client,
    /// It is tried only once a row has failed, so that a sound batch pays nothing for it.
    fault: OnceCell<Option<Error>>,
}

impl<'a> SettingsCheck<'a> {
    pub(super) fn new(client: &'a Client) -> Self {
        Self { client, fault: OnceCell::new() }
    }

    pub(super) async fn look_into(&self, failure: Option<&Failure>) {
        if failure.and_then(suspect).is_some() {
            self.fault.get_or_init(async || self.client.prepare().await.err()).await;
        }
    }

    pub(super) fn explains(&self, failure: &Failure) -> bool {
        let both = suspect(failure).zip(self.fault.get().and_then(Option::as_ref));
        both.is_some_and(|(error, fault)| error.to_string() == fault.to_string())
    }
}

fn suspect(failure: &Failure) -> Option<&Error> {
    use ErrorKind::*;
    let is_of_kind =
        |it: &Error| matches!(it.kind(), InvalidInput | Unsupported | Agent | AgentExited);
    failure.error().filter(|error| !error.may_have_acted() && is_of_kind(error))
}
