//! `acp-llm sessions`.

mod export;
mod own;

use std::time::{Duration, SystemTime};

use acp_llm::{Config, Error, Message, Part, Preset, Role, SessionStore, StoredSession};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::listing::{Listing, Table};
use crate::settings::{Subject, invalid};
use crate::setup::Setup;
use crate::terminal::{Paint, notify, style};

pub(crate) const EXAMPLES: &str = "\
Examples:
  acp-llm sessions list
  acp-llm sessions list --own claude     Claude's own sessions here, for --resume
  acp-llm sessions show review --json
  acp-llm sessions fork review bolder
  acp-llm sessions export review > review.md
  acp-llm sessions rm review";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the sessions, the newest first
    #[command(visible_alias = "ls")]
    List {
        /// List the sessions that an agent has stored itself for the directory, for --resume
        #[arg(long)]
        own: bool,
        #[command(flatten)]
        subject: Box<Subject>,
    },
    /// Print a session's conversation
    Show {
        /// The session
        name: String,
    },
    /// Print a session's conversation as Markdown
    Export {
        /// The session
        name: String,
    },
    /// Copy a session to a new name; the two then go on apart
    Fork {
        /// The session
        from: String,
        /// A name that no session has
        to: String,
    },
    /// Remove sessions, and the agent's own copies of them
    Rm {
        /// The sessions
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
}

pub(crate) fn run(
    Args { action, listing }: Args,
    config: Result<Config, Error>,
) -> Result<(), Failure> {
    let store = SessionStore::open_default()?;
    let get = |name: &String| store.get(name)?.ok_or_else(|| unknown(&[name]));
    let print = |name: &String, text: fn(&StoredSession, Paint) -> String| {
        let session = get(name)?;
        let mut json = summary(&session);
        json["system"] = json!(session.system_prompt());
        json["messages"] = json!(session.messages);
        Ok(listing.print(&json, |paint| text(&session, paint))?)
    };
    let Some(action) = action else { return list(&store, listing) };
    match action {
        Action::List { own: true, subject } => {
            own::list(&store, subject.preset()?, config?, listing)
        }
        Action::List { subject, .. } if subject.preset()? != Preset::default() => {
            Err(invalid("an agent and its settings are for --own, which lists its own sessions")
                .into())
        }
        Action::List { .. } => list(&store, listing),
        Action::Show { name } => print(&name, transcript),
        Action::Export { name } => print(&name, |session, _| export::markdown(session)),
        Action::Fork { from, to } => {
            get(&from)?;
            crate::block_on(async { Ok(store.fork(&from, &to).await?) })?;
            notify(&format!("{to:?} is now a copy of {from:?}; continue it with --session"));
            Ok(listing.print(&summary(&get(&to)?), |_| String::new())?)
        }
        Action::Rm { names } => crate::block_on(async {
            let mut missing = Vec::new();
            for name in &names {
                if !remove(&store, name, &config).await? {
                    missing.push(name);
                }
            }
            if missing.is_empty() { Ok(()) } else { Err(unknown(&missing).into()) }
        }),
    }
}

/// Tells whether the session existed.
async fn remove(
    store: &SessionStore,
    name: &str,
    config: &Result<Config, Error>,
) -> Result<bool, Error> {
    crate::warm::release_session(name, None).await;
    // An agent stores nothing of a plain model, and a damaged file names no agent.
    let Some(stored) = store.get(name).ok().flatten().filter(|it| it.directory.is_some()) else {
        return store.remove(name).await;
    };
    let mut flags = Preset::default();
    (flags.agent, flags.cwd) =
        (Some(stored.agent.clone()), stored.directory.filter(|it| it.is_dir()));
    match config.clone().and_then(|config| Setup::new(flags, config)?.client()) {
        Ok(client) => {
            let removal = client.session(name).remove().await?;
            removal.notices.iter().for_each(|notice| notify(notice));
            Ok(removal.existed)
        }
        Err(_) => {
            notify(&format!(
                "{} cannot be started by name, so its own copy of {name:?} stays",
                stored.agent
            ));
            store.remove(name).await
        }
    }
}

fn unknown(names: &[&String]) -> Error {
    let names: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
    invalid(format!("there is no session {}; see \"acp-llm sessions list\"", names.join(" or ")))
}

fn list(store: &SessionStore, listing: Listing) -> Result<(), Failure> {
    let report = |error: &Error| notify(&format!("warning: {error}"));
    let sessions: Vec<_> =
        store.list()?.into_iter().flat_map(|it| it.inspect_err(report)).collect();
    Ok(listing.print(&sessions.iter().map(summary).collect::<Value>(), |paint| {
        if sessions.is_empty() {
            notify("there are no sessions; --session NAME begins one");
            return String::new();
        }
        let mut table = Table::with_header(["NAME", "AGENT", "TURNS", "UPDATED", "DIRECTORY"]);
        for it in &sessions {
            let (turns, updated) = (turns(it).to_string(), updated(it));
            table.row(style::PLAIN, [&it.name, &it.agent, &turns, &updated, &place(it)]);
        }
        table.paint(paint)
    })?)
}

fn summary(session: &StoredSession) -> Value {
    json!({
        "name": session.name,
        "agent": session.agent,
        "directory": session.directory,
        "model": session.model,
        "effort": session.effort,
        "updated": updated(session),
        "turns": turns(session),
    })
}

fn turns(session: &StoredSession) -> usize {
    session.messages.iter().filter(|message| message.role == Role::Assistant).count()
}

fn updated(session: &StoredSession) -> String {
    /// The last second that RFC 3339 can write.
    const LATEST: u64 = 253_402_300_799;
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(session.updated.min(LATEST));
    humantime::format_rfc3339_seconds(time).to_string()
}

fn place(session: &StoredSession) -> String {
    session.directory.as_ref().map_or("(plain)".into(), |path| path.display().to_string())
}

fn transcript(session: &StoredSession, paint: Paint) -> String {
    let about = [Some(&session.agent), session.model.as_ref(), session.effort.as_ref()];
    let about: Vec<_> = about.into_iter().flatten().cloned().chain([place(session)]).collect();
    let mut text = paint.with(style::FAINT, &about.join(" · ")) + "\n";
    let system = session.system_prompt().map(Message::system);
    for message in system.iter().chain(&session.messages) {
        text += &format!("\n{}\n", paint.with(style::HEADING, speaker(message)));
        for part in &message.parts {
            text += &match part {
                Part::Text(words) => paint.plain(words.trim_end()),
                other => paint.with(style::FAINT, &label(other)),
            };
            text.push('\n');
        }
    }
    text
}

fn speaker(message: &Message) -> &'static str {
    match message.role {
        Role::System => "System",
        Role::User => "User",
        Role::Assistant if message.cancelled => "Assistant (cancelled)",
        Role::Assistant => "Assistant",
    }
}

fn label(part: &Part) -> String {
    match part {
        Part::Image(media) | Part::Audio(media) => format!("[{}]", media.mime_type),
        Part::File(file) => format!("[file {}]", file.name),
        Part::Activity(activity) => activity.to_string(),
        other => json!(other).to_string(),
    }
}
