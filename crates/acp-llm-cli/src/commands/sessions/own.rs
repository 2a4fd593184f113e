//! `acp-llm sessions list --own`.

use acp_llm::{Config, OwnSession, Preset, SessionStore};
use serde::Serialize;

use crate::commands::install;
use crate::failure::Failure;
use crate::listing::{Listing, Table};
use crate::setup::Setup;
use crate::signals::{CtrlC, Signals};
use crate::terminal::{fit, notify, style, wait_for};

const LONGEST_TITLE: usize = 80;

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    own: &'a OwnSession,
    /// The named session that has it.
    name: Option<&'a str>,
}

pub(super) fn list(
    store: &SessionStore,
    flags: Preset,
    config: Config,
    listing: Listing,
) -> Result<(), Failure> {
    let client = Setup::new(flags, config)?.client()?;
    let mut signals = Signals::listen(CtrlC::EndsProgram)?;
    let sessions = crate::block_on(async {
        install::ensure(&client, &mut signals).await?;
        let label = format!("Asking {}", client.agent());
        Ok(wait_for(&label, &mut signals, client.own_sessions()).await??)
    })?;
    let named: Vec<_> = store.list()?.into_iter().flatten().collect();
    let name_of = |id| named.iter().find(|it| it.has_agent_session(id)).map(|it| &*it.name);
    let rows: Vec<_> = sessions.iter().map(|own| Row { own, name: name_of(&own.id) }).collect();
    Ok(listing.print(&rows, |paint| {
        if sessions.is_empty() {
            notify(&format!("{} has stored no session for this directory", client.agent()));
            return String::new();
        }
        let mut table = Table::with_header(["ID", "UPDATED", "NAME", "TITLE"]);
        for Row { own, name } in &rows {
            let [updated, title] =
                [&own.updated, &own.title].map(|it| it.as_deref().unwrap_or("-"));
            let (name, title) = (name.unwrap_or("-"), fit(title, LONGEST_TITLE));
            table.row(style::PLAIN, [&own.id, updated, name, &title]);
        }
        table.paint(paint)
    })?)
}
