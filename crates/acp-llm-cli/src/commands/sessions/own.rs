//! `acp-llm sessions list --own`.

use acp_llm::{Config, Preset};

use crate::commands::install;
use crate::failure::Failure;
use crate::listing::{Listing, Table};
use crate::setup::Setup;
use crate::signals::{CtrlC, Signals};
use crate::terminal::{fit, notify, style, wait_for};

const LONGEST_TITLE: usize = 80;

pub(super) fn list(flags: Preset, config: Config, listing: Listing) -> Result<(), Failure> {
    let client = Setup::new(flags, config)?.client()?;
    let mut signals = Signals::listen(CtrlC::EndsProgram)?;
    let sessions = crate::block_on(async {
        install::ensure(&client, &mut signals).await?;
        let label = format!("Asking {}", client.agent());
        Ok(wait_for(&label, &mut signals, client.own_sessions()).await??)
    })?;
    Ok(listing.print(&sessions, |paint| {
        if sessions.is_empty() {
            notify(&format!("{} has stored no session for this directory", client.agent()));
            return String::new();
        }
        let mut table = Table::with_header(["ID", "UPDATED", "TITLE"]);
        for it in &sessions {
            let [updated, title] = [&it.updated, &it.title].map(|it| it.as_deref().unwrap_or("-"));
            table.row(style::PLAIN, [&it.id, updated, &fit(title, LONGEST_TITLE)]);
        }
        table.paint(paint)
    })?)
}
