//! `acp-llm ask`: one turn.

use std::path::{Path, PathBuf};
use std::time::Duration;

use acp_llm::{Client, Config, Error, Message, Part, Request, Role};
use clap::ValueEnum;

use crate::backend::Backend;
use crate::failure::Failure;
use crate::settings::{AnswerArgs, SessionArgs, SettingsArgs, invalid, variable};
use crate::setup::Setup;
use crate::signals::{CtrlC, Signals};
use crate::terminal::notify;
use crate::turn::{self, Format, Printer, Questions, Style};
use crate::warm::{Order, WarmArgs};

pub(crate) const EXAMPLES: &str = "\
Examples:
  acp-llm ask --agent claude \"Explain this repo\"
  git diff | acp-llm ask --plain \"Write a commit message\"
  acp-llm ask --permissions approve-edits --allow-command \"cargo test\" \"Fix the failing test\"
  acp-llm ask --session bug \"Where is the parser?\"; acp-llm ask --session bug \"Who calls it?\"
  acp-llm ask --final \"Which test covers the parser?\" > answer.md
  acp-llm ask --attach invoice.png --schema invoice.schema.json \"Read this\" | jq .total";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The question; several words are joined
    prompt: Vec<String>,
    /// A file, image or recording to send along; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    #[command(flatten)]
    answer: AnswerArgs,
    /// The answer as it arrives, one object at the end, or one event a line [default: text]
    /// [env: ACP_LLM_FORMAT]
    #[arg(long)]
    format: Option<Format>,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Don't read piped input
    #[arg(short, long)]
    no_stdin: bool,
    #[command(flatten)]
    turn: TurnArgs,
}

// The flags that `ask` and `chat` share.
#[derive(clap::Args)]
pub(crate) struct TurnArgs {
    /// Show no progress, activity or notices; errors still go to stderr
    #[arg(short, long)]
    pub quiet: bool,
    /// Write the ACP exchange to a file, with secrets removed, for a bug report
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    pub session: SessionArgs,
    #[command(flatten)]
    pub settings: SettingsArgs,
    #[command(flatten)]
    warm: WarmArgs,
}

impl TurnArgs {
    pub(crate) fn setup(&self, config: Config) -> Result<Setup, Error> {
        Setup::in_session(self.settings.preset()?, config, &self.session)
    }

    /// None unless the agent is to be kept warm. A record must begin with the agent's start.
    pub(crate) fn order(
        &self,
        setup: &Setup,
        config_file: Option<&Path>,
    ) -> Result<Option<Order>, Error> {
        let order = self.warm.order(setup, &self.settings, config_file)?;
        Ok(order.filter(|_| self.record.is_none()))
    }

    /// The client that the flags ask for, and the permission requests that are the user's to answer.
    pub(crate) fn client(&self, setup: &Setup) -> Result<(Client, Questions), Error> {
        let (mut builder, questions) = Questions::attach(setup.builder()?, &setup.preset);
        if let Some(file) = &self.record {
            builder = builder.record(file);
        }
        let mut notices = [&setup.notices[..], builder.notices()].concat();
        let client = builder.build()?;
        notices.extend(nothing_to_continue(&setup.session, &client));
        notices.iter().filter(|_| !self.quiet).for_each(|it| notify(it));
        Ok((client, questions))
    }
}

fn nothing_to_continue(flags: &SessionArgs, client: &Client) -> Option<String> {
    let session =
        (flags.use_default && flags.resume.is_none()).then(|| client.default_session())?;
    session.history().ok()?.is_empty().then(|| {
        format!("there is nothing to continue here, so the session {:?} begins", session.name())
    })
}

pub(crate) fn run(
    args: Args,
    config: Result<Config, Error>,
    config_file: Option<&Path>,
) -> Result<(), Failure> {
    let from_variable = |text: &str| {
        Format::from_str(text, true).map_err(|_| invalid("the choices are: text, json, events"))
    };
    let format = match args.format {
        Some(format) => format,
        None if args.json => Format::Json,
        None => variable("ACP_LLM_FORMAT", from_variable)?.unwrap_or_default(),
    };
    let style = Style {
        format,
        quiet: args.turn.quiet,
        all_or_nothing: args.answer.schema.is_some(),
        ends_line: false,
    };
    let mut printer = Printer::new(style);
    ask(&args, format, (config, config_file), &mut printer)
        .inspect_err(|failure| printer.fail(failure))
}

fn ask(
    args: &Args,
    format: Format,
    (config, config_file): (Result<Config, Error>, Option<&Path>),
    printer: &mut Printer,
) -> Result<(), Failure> {
    let setup = args.turn.setup(config?)?;
    let (client, mut questions) = args.turn.client(&setup)?;
    let order = args.turn.order(&setup, config_file)?;
    let request = request(args, setup.preset.timeout)?;
    let request = match format {
        Format::Text => request.discard_text(),
        Format::Json => request.whole_text(),
        Format::Events => request,
    };
    let mut signals = Signals::listen(CtrlC::EndsProgram)?;
    crate::block_on(async {
        let session = setup.session.open(&client);
        let backend = Backend::open(client, order, session.as_ref(), args.turn.quiet);
        let backend = signals.unless_heard(backend).await?;
        let events = backend.stream(session.as_ref(), request);
        let outcome = turn::follow(events, printer, &mut questions, &mut signals).await;
        backend.close().await;
        outcome
    })
}

fn request(args: &Args, timeout: Option<Duration>) -> Result<Request, Failure> {
    let mut request = args.answer.request()?;
    let attachments = args.attach.iter().map(Part::attach).collect::<Result<Vec<_>, _>>()?;
    let (piped, waited) =
        if args.no_stdin { Default::default() } else { crate::input::piped_text(timeout)? };
    if let Some(timeout) = timeout.filter(|_| !waited.is_zero()) {
        request = request.timeout(timeout.saturating_sub(waited));
    }
    let words = if args.prompt == ["-"] { String::new() } else { args.prompt.join(" ") };
    let texts: Vec<_> = [words, piped].into_iter().filter(|it| !it.trim().is_empty()).collect();
    if texts.is_empty() && attachments.is_empty() {
        let ways = "give it as an argument or pipe it in, or use \"acp-llm chat\"";
        return Err(invalid(format!("there is no prompt: {ways}")).into());
    }
    let text = (!texts.is_empty()).then(|| Part::Text(texts.join("\n\n")));
    let message = Message::new(Role::User, text.into_iter().chain(attachments));
    Ok(request.message(message))
}
