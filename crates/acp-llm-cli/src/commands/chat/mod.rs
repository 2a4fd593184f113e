//! `acp-llm chat`: turns of one named session, and commands between them.

mod attachments;
mod editor;

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::SystemTime;

use acp_llm::{AgentInfo, Client, Config, Preset, Request, Session, SessionOption};

use super::ask::TurnArgs;
use super::{install, models};
use crate::backend::Backend;
use crate::failure::Failure;
use crate::last_chat;
use crate::settings::{flag, invalid};
use crate::signals::{CtrlC, Signals};
use crate::terminal::{Paint, notify, tell, typing, wait_for};
use crate::turn::{self, Printer, Questions, Style};
use attachments::Attachments;
use editor::Editor;

pub(crate) const EXAMPLES: &str = "\
In the chat, /help lists its commands and keys.

Examples:
  acp-llm chat --agent claude
  acp-llm chat --session refactor     Begin or continue a named session
  acp-llm chat --plain --effort low   Only talk: no files, no tools";

const HELP: &str = "   /model [ID]         List the models, or change to one
   /effort [LEVEL]     The same for the reasoning effort
   /mode [ID]          The same for the agent's mode
   /option KEY VALUE   Set another of the agent's options
   /attach FILE...     Send files, images or recordings with the next message
   /detach             Drop them again
   /new                Begin another conversation, with the same settings
   /quit               Leave, as Ctrl-D does
   //TEXT              Send a message that begins with a slash

   Alt-Enter, or \\ at the end of a line, begins another line. Ctrl-C cancels the turn.
   Up and Ctrl-R find earlier messages.";

struct Chat<'a> {
    args: &'a TurnArgs,
    config_file: Option<&'a Path>,
    preset: &'a Preset,
    client: &'a Client,
    backend: Backend,
    session: Session,
    /// Whether the user has chosen the session, and so knows how to come back to it.
    is_named: bool,
    /// The options that were set here and that a session does not store.
    options: Vec<(String, String)>,
    attachments: Attachments,
    signals: Signals,
    questions: Questions,
}

pub(crate) fn run(
    args: &TurnArgs,
    config: Config,
    config_file: Option<&Path>,
) -> Result<(), Failure> {
    let setup = args.setup(config)?;
    let (client, questions) = args.client(&setup)?;
    let named = setup.session.open(&client);
    let is_typed = io::stdin().is_terminal();
    let order = args.order(&setup, config_file)?;
    let mut signals = Signals::listen(if is_typed { CtrlC::EndsTurn } else { CtrlC::EndsProgram })?;
    crate::block_on(async {
        let backend = Backend::open(client.clone(), order, named.as_ref(), args.quiet);
        let mut chat = Chat {
            args,
            config_file,
            preset: &setup.preset,
            client: &client,
            backend: signals.unless_heard(backend).await?,
            is_named: named.is_some(),
            session: named.unwrap_or_else(|| client.session(new_name())),
            options: Vec::new(),
            attachments: Attachments::default(),
            signals,
            questions,
        };
        let outcome = chat.converse(is_typed).await;
        chat.backend.close().await;
        if let Some(names) = chat.attachments.names() {
            chat.note(&format!("not sent, as no message was answered after /attach: {names}"));
        }
        chat.leave_session().await?;
        outcome
    })
}

/// Without the same flags, the next chat could fail, or be allowed more than this one.
fn how_to_continue(args: &TurnArgs, config_file: Option<&Path>, name: &str) -> String {
    let mut flags = args.settings.to_repeat();
    flags.extend(config_file.map(|file| flag("--config", &file.display().to_string())));
    flags.push(flag("--session", name));
    let variables = match args.settings.variable_names().as_slice() {
        [] => String::new(),
        names => format!(" (add --env for {})", names.join(", ")),
    };
    format!("to continue{variables}: acp-llm chat {}", flags.join(" "))
}

fn new_name() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("chat-{now:x}-{:06x}", uuid::Uuid::new_v4().as_fields().0 >> 8)
}

impl Chat<'_> {
    async fn converse(&mut self, is_typed: bool) -> Result<(), Failure> {
        let (client, typed_ahead) = (self.client, typing::hold());
        install::ensure(client, &mut self.signals).await?;
        let label = format!("Starting {}", client.agent());
        match wait_for(&label, &mut self.signals, self.backend.prepare(&self.session)).await? {
            // The first turn meets the same error, and goes to a fallback if the error allows.
            Err(error) if client.fallbacks().next().is_some() => self.note(&error.to_string()),
            prepared => prepared?,
        }
        if is_typed {
            let earlier = match self.session.history()?.len() {
                0 => String::new(),
                count => format!(", after {count} earlier messages"),
            };
            let agent = client.agent();
            self.note(&format!("Chatting with {agent}{earlier}. /help helps; Ctrl-D leaves."));
        }
        let mut editor = Editor::new()?;
        drop(typed_ahead);
        while let Some((same_editor, line)) = editor.next(&mut self.signals).await? {
            editor = same_editor;
            let _typed_ahead = typing::hold();
            match self.take(&line).await {
                Ok(ControlFlow::Break(())) => break,
                Ok(ControlFlow::Continue(())) => {}
                // A script cannot see a failure and change its next message.
                Err(failure) if !is_typed || self.signals.is_ending() => return Err(failure),
                Err(failure @ Failure::Io(_)) => return Err(failure),
                Err(failure) => failure.tell(),
            }
        }
        Ok(())
    }

    async fn take(&mut self, line: &str) -> Result<ControlFlow<()>, Failure> {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        // A path such as /etc/hosts begins a message, not a command.
        let command = word.strip_prefix('/').filter(|name| !name.contains('/'));
        match (command, rest.trim()) {
            _ if line.trim().is_empty() => {}
            (None, _) if line.starts_with("//") => self.send(&line[1..]).await?,
            (None, _) => self.send(line).await?,
            (Some("quit" | "exit"), _) => return Ok(ControlFlow::Break(())),
            (Some("help" | "?" | ""), _) => self.help().await?,
            (Some("attach"), files) => self.attach(files)?,
            (Some("detach"), _) => {
                self.attachments.clear();
                self.note("nothing is attached");
            }
            (Some("new"), "") => self.begin_anew().await?,
            (Some("new"), _) => return Err(invalid("write /new alone, then the message").into()),
            (Some(id @ "model"), "") => self.list(id, AgentInfo::models).await?,
            (Some(id @ "effort"), "") => self.list(id, AgentInfo::efforts).await?,
            (Some(id @ "mode"), "") => self.list(id, AgentInfo::modes).await?,
            (Some(id @ ("model" | "effort" | "mode")), value) => self.set(id, value).await?,
            (Some("option"), pair) => {
                let pair = pair.split_once(['=', ' ']).ok_or(invalid("write /option KEY VALUE"))?;
                self.set(pair.0, pair.1.trim()).await?;
            }
            (Some(name), arguments) => self.turn(Request::command(name, arguments)).await?,
        }
        Ok(ControlFlow::Continue(()))
    }

    fn attach(&mut self, files: &str) -> Result<(), Failure> {
        if !files.is_empty() {
            self.attachments.add(files)?;
        }
        let names = self.attachments.names().ok_or(invalid("write /attach FILE"))?;
        self.note(&format!("attached to the next message: {names}"));
        Ok(())
    }

    async fn send(&mut self, text: &str) -> Result<(), Failure> {
        let outcome = self.turn(self.attachments.with_text(text).into()).await;
        // A turn that fails is not stored, and its files would have to be named again.
        match (&outcome, self.attachments.names()) {
            (Err(Failure::Library(_)), Some(names)) => {
                self.note(&format!("still attached, until /detach: {names}"));
            }
            _ => self.attachments.clear(),
        }
        outcome
    }

    async fn begin_anew(&mut self) -> Result<(), Failure> {
        let (store, name) = (self.client.sessions()?, new_name());
        if store.get(self.session.name())?.is_some() {
            store.copy_settings(self.session.name(), &name).await?;
        }
        self.leave_session().await?;
        (self.session, self.is_named) = (self.client.session(name), false);
        self.note("this is a new conversation");
        for (id, value) in self.options.clone() {
            wait_for(
                "Changing",
                &mut self.signals,
                self.backend.set_option(&self.session, &id, &value),
            )
            .await??;
        }
        Ok(())
    }

    /// Says how to come back to a session that has a name of ours, or removes it if it is empty.
    async fn leave_session(&self) -> Result<(), Failure> {
        let name = self.session.name();
        match self.session.history() {
            _ if self.is_named => {}
            Ok(messages) if messages.is_empty() => _ = self.client.sessions()?.remove(name).await?,
            _ => self.note(&how_to_continue(self.args, self.config_file, name)),
        }
        Ok(())
    }

    async fn turn(&mut self, request: Request) -> Result<(), Failure> {
        let mut printer =
            Printer::new(Style { quiet: self.args.quiet, ends_line: true, ..Style::default() });
        let events = self.backend.stream(Some(&self.session), request);
        let outcome = turn::follow(events, &mut printer, &mut self.questions, &mut self.signals);
        let outcome = outcome.await.inspect_err(|failure| printer.fail(failure));
        if !matches!(outcome, Err(Failure::Library(_)))
            && let Err(cause) = last_chat::note(self.preset, self.session.name())
        {
            self.note(&format!("--continue will not find this chat: {cause}"));
        }
        outcome
    }

    async fn set(&mut self, id: &str, value: &str) -> Result<(), Failure> {
        let change = self.backend.set_option(&self.session, id, value);
        wait_for("Changing", &mut self.signals, change).await??;
        if !matches!(id, "model" | "effort") {
            self.options.retain(|(earlier, _)| earlier != id);
            self.options.push((id.into(), value.into()));
        }
        self.note(&format!("the {id} is now {value}"));
        Ok(())
    }

    async fn list(
        &mut self,
        id: &str,
        find: fn(&AgentInfo) -> Option<&SessionOption>,
    ) -> Result<(), Failure> {
        let info = self.info().await?;
        let option = find(&info).ok_or(invalid(format!("this agent offers no choice of {id}")))?;
        Ok(io::stderr().write_all(models::choices(option, Paint::for_stderr()).as_bytes())?)
    }

    async fn help(&mut self) -> Result<(), Failure> {
        tell(HELP);
        let commands = self.info().await?.commands;
        if !commands.is_empty() {
            let table = models::commands(&commands, Paint::for_stderr());
            tell(&format!("\nThe agent's own commands:\n{}", table.trim_end()));
        }
        Ok(())
    }

    async fn info(&mut self) -> Result<AgentInfo, Failure> {
        let info = self.backend.info(&self.session);
        Ok(wait_for("Asking the agent", &mut self.signals, info).await??)
    }

    fn note(&self, text: &str) {
        if !self.args.quiet {
            notify(text);
        }
    }
}
