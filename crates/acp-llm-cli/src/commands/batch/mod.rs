//! `acp-llm batch`: one turn for each row of a file.
//!
//! The [`input`] is checked whole, and its ids go into an [`index`]. [`resume`] marks there what the
//! [`output`] has already. The [`runner`] then does the remaining [`tasks`].

mod index;
mod input;
mod line;
mod output;
mod progress;
mod recipe;
mod resume;
mod runner;
mod scratch;
mod settings_check;
mod tally;
mod tasks;
mod template;
mod triage;

use std::path::{Path, PathBuf};

use acp_llm::{Config, Error, ErrorKind, Pool, PoolLimits, Quota};
use encoding_rs::{Encoding, UTF_8};

use self::index::Index;
use self::input::{Input, Wanted};
use self::output::Output;
use self::progress::Progress;
use self::recipe::Recipe;
use self::runner::{Ending, Runner};
use self::settings_check::SettingsCheck;
use self::tally::Tally;
use self::triage::Triage;
use crate::backend::Backend;
use crate::failure::Failure;
use crate::settings::{AnswerArgs, SettingsArgs, invalid};
use crate::setup::Setup;
use crate::signals::{CtrlC, Signals};
use crate::terminal::notify;
use crate::warm::WarmArgs;

pub(crate) const EXAMPLES: &str = "\
Each row gives one line of JSON, with its \"id\" and its \"text\" or \"error\". Run the same command
again to do the rows that are missing.

Examples:
  acp-llm batch --plain --input prompts.jsonl --output answers.jsonl
  acp-llm batch --plain --input reviews.csv --output moods.jsonl --template \"Mood of: {{review}}\"
  acp-llm batch --input jobs.jsonl --output done.jsonl --max-quota 80% --wait 5h";

/// The name of stdin as the input, and of stdout as the output.
const STANDARD_STREAM: &str = "-";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The rows, as JSON Lines or as CSV with a header; - is stdin
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// The JSON Lines file to begin or to complete; - is stdout
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// How many rows to run at once
    #[arg(short, long, value_name = "N", default_value = "4", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// The prompt, in which {{name}} stands for a row's field [default: {{prompt}}]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    template: Option<String>,
    /// A file that holds the template
    #[arg(long, value_name = "FILE", conflicts_with = "template")]
    template_file: Option<PathBuf>,
    /// A file to send with each row; its path can hold {{name}} too; may be repeated
    #[arg(long, value_name = "FILE")]
    attach: Vec<String>,
    #[command(flatten)]
    answer: AnswerArgs,
    /// The field that tells the rows apart; with "" they are numbered [default: id]
    #[arg(long, value_name = "NAME")]
    id_field: Option<String>,
    /// The input's encoding if it has no byte order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    #[command(flatten)]
    rules: resume::Rules,
    /// Stop when this many rows have failed with no answer between them; 0 never stops
    #[arg(long, value_name = "N", default_value = "20")]
    max_failures: u64,
    /// Go on when the plan is spent and the vendor charges for extra usage
    #[arg(long)]
    allow_extra_usage: bool,
    /// Show no progress or notices; errors and charges still go to stderr
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    warm: WarmArgs,
}

fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("give a name such as windows-1252, macintosh, shift_jis or utf-16le")
}

pub(crate) fn run(args: &Args, config: Config, config_file: Option<&Path>) -> Result<(), Failure> {
    let tell = |notice: &str| {
        if !args.quiet {
            notify(notice);
        }
    };
    let limits = pool_limits(args.jobs.into(), config.pool);
    let mut setup = Setup::new(args.settings.preset()?, config)?;
    let is_configured = setup.preset.allow_extra_usage == Some(true);
    setup.preset.allow_extra_usage = Some(args.allow_extra_usage || is_configured);
    let recipe = Recipe::new(args, &setup.preset)?;
    let builder = setup.builder()?.pool(Pool::new(limits));
    setup.notices.iter().chain(builder.notices()).for_each(|notice| tell(notice));
    let (client, order) = (builder.build()?, args.warm.order(&setup, &args.settings, config_file)?);

    let mut input = open_input(args, &recipe)?;
    input.notice().inspect(|notice| tell(notice));
    let mut index = Index::of(&mut input, &recipe)?;
    let mut output = Output::open(&args.output, &args.input)?;
    let earlier = resume::resume(&mut output, &mut index, args.rules)?;
    if earlier.strangers > 0 {
        let (count, name) = (earlier.strangers, &output.name);
        tell(&format!("the input has no row for {count} of the lines in {name}; they stay"));
    }

    let mut tally = Tally::new(input.row_count, &earlier);
    let tasks = tasks::remaining(input.rows()?, &mut index, &recipe);
    let mut signals = Signals::listen(CtrlC::EndsProgram)?;
    let ending = crate::block_on(async {
        let backend = Backend::open(client.clone(), order, None, args.quiet);
        let backend = signals.unless_heard(backend).await?;
        let runner = Runner {
            jobs: limits.sessions,
            is_json: recipe.has_schema(),
            progress: &Progress::new(&tally, args.quiet),
            output: &mut output,
            tally: &mut tally,
            settings: &SettingsCheck::new(&client),
            triage: Triage::new(args.max_failures),
            ending: Ending::default(),
        };
        let send = |request| backend.stream(None, request);
        let ending = runner.run(tasks, send, || client.last_quota(), &mut signals).await;
        backend.close().await;
        ending
    });
    let can_write =
        ending.as_ref().err().and_then(Failure::error).map(Error::kind) != Some(ErrorKind::Storage);
    let has_replaced = earlier.has_outdated && tally.answered > earlier.answered && can_write;
    let dropped = has_replaced.then(|| resume::drop_replaced(&mut output, &mut index));
    let quota = client.last_quota();
    tell(&tally.summary(&quota));
    if tally.charged > 0 {
        notify(&format!("paid extra usage was charged for {} of the rows", tally.charged));
    }
    if tally.done() < tally.rows && output.file().is_some() {
        tell("the same command does the rows that are missing");
    }
    let ending = ending?;
    dropped.transpose()?;
    conclude(ending, &tally, &quota, args, &output.name)
}

/// No row comes back to its session. With room for just those that run, each new row closes the
/// session of one that has ended. A spare would be taken the moment that it began to open.
fn pool_limits(jobs: usize, configured: PoolLimits) -> PoolLimits {
    let sessions = jobs.min(configured.sessions.max(1));
    PoolLimits { sessions, queue: sessions, spares: false, ..configured }
}

fn open_input(args: &Args, recipe: &Recipe) -> Result<Input, Error> {
    let id = Some(args.id_field.as_deref().unwrap_or("id").trim()).filter(|name| !name.is_empty());
    let wanted = Wanted { names: recipe.fields(), id: id.map(Into::into) };
    let input = Input::open(&args.input, args.encoding.unwrap_or(UTF_8), wanted)?;
    match id.filter(|_| args.id_field.is_some() && !input.has_ids && input.row_count > 0) {
        Some(id) => Err(invalid(format!("no row of {} has the --id-field {id:?}", input.name))),
        None => Ok(input),
    }
}

/// Success only if every row has its answer.
fn conclude(
    ending: Ending,
    tally: &Tally,
    quota: &Quota,
    args: &Args,
    output: &str,
) -> Result<(), Failure> {
    if let Some(obstacle) = ending.obstacle.filter(|_| tally.done() < tally.rows) {
        let is_limit = obstacle.error().is_some_and(|it| it.kind() == ErrorKind::RateLimited);
        let could_pay = quota.has_extra_usage == Some(true) || tally.charged > 0;
        if ending.has_too_many_failures {
            let count = args.max_failures;
            notify(&format!("{count} rows have failed one after another; see --max-failures"));
        } else if is_limit && could_pay && !args.allow_extra_usage {
            notify("a batch goes past the plan's limit only with --allow-extra-usage");
        }
        return Err(obstacle);
    }
    if let Some(failure) = ending
        .last_unsent
        .filter(|_| tally.answered + tally.failed_for_good + tally.not_replaced == 0)
    {
        return Err(failure);
    }
    if tally.failed == 0 {
        return Ok(());
    }
    let Tally { failed, rows, not_replaced, .. } = tally;
    let again = if tally.failed_for_good > 0 { ", and --retry-failed asks again" } else { "" };
    let lines = match not_replaced {
        0 => format!("their lines in {output} say why"),
        _ => format!(
            "{not_replaced} of them keep their old answers in {output} until --changed redo gets new ones"
        ),
    };
    let message = format!("{failed} of {rows} rows failed; {lines}{again}");
    Err(Error::new(ErrorKind::Agent, message).into())
}
