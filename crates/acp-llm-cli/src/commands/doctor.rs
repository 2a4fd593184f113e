//! `acp-llm doctor`.

use acp_llm::{Config, HeldBy, Report};
use serde_json::json;

use super::models::Args;
use crate::failure::Failure;
use crate::listing::Table;
use crate::setup::Setup;
use crate::signals::{CtrlC, Signals};
use crate::terminal::{Paint, style, wait_for};

pub(crate) const EXAMPLES: &str = "\
If the agent is unusable, the exit status is the one that \"ask\" would give.

Examples:
  acp-llm doctor claude
  acp-llm doctor --command \"my-agent --acp\" --json";

pub(crate) fn run(args: &Args, config: Config) -> Result<(), Failure> {
    let client = Setup::new(args.subject.preset()?, config)?.client()?;
    let mut signals = Signals::listen(CtrlC::EndsProgram)?;
    let label = format!("Starting {}", client.agent());
    let report = crate::block_on(wait_for(&label, &mut signals, client.doctor()))?;
    args.listing.print(&report, |paint| describe(&report, paint))?;
    report.problem.map_or(Ok(()), |problem| Err(problem.into()))
}

fn describe(report: &Report, paint: Paint) -> String {
    let info = report.info.as_ref();
    let program = report.program.as_ref().map_or("not found".into(), |it| it.display().to_string());
    let version = info.map(|info| {
        let words = [&info.name, &info.version].into_iter().flatten();
        list(words.map(String::as_str), " ", "not reported")
    });
    let profile = report.verified.as_ref().map(|it| format!("verified against {it}"));
    let profile = profile.unwrap_or("unverified".into());
    let profile = report.title.as_ref().map_or(profile.clone(), |it| format!("{it}, {profile}"));
    let capabilities = info.map(|info| {
        let flags = json!(info.capabilities);
        let present = flags.as_object().into_iter().flatten().filter(|(_, has)| **has == true);
        list(present.map(|(name, _)| name.as_str()), ", ", "text only")
    });
    let login = match (report.logged_in, &report.account) {
        (Some(true), Some(account)) => Some(format!("logged in ({account})")),
        (Some(true), None) => Some("logged in".into()),
        (Some(false), _) => Some("not logged in".into()),
        (None, _) => report.open_ms.map(|_| "unknown: it does not say before a prompt".into()),
    };
    let facts = [
        ("Agent", Some(report.agent.clone())),
        ("Program", Some(program)),
        ("Version", version),
        ("Profile", Some(profile)),
        ("Policy", Some(format!("{}, {}", report.policy, holder(report.held_by)))),
        ("Writable", (report.held_by == HeldBy::Sandbox).then(|| writable(report))),
        ("Capabilities", capabilities),
        ("Model", info.and_then(|info| info.models()).map(|it| it.current.clone())),
        ("Login", login),
        ("Start", report.start_ms.map(|ms| format!("{ms} ms"))),
        ("Session", report.open_ms.map(|ms| format!("opened in {ms} ms"))),
    ];
    let mut table = Table::default();
    for (name, value) in facts.iter().filter_map(|(name, it)| Some((name, it.as_ref()?))) {
        table.row(style::PLAIN, [name, value]);
    }
    let mut text = table.paint(paint) + "\n";
    for warning in &report.warnings {
        text += &format!("{} {}\n", paint.with(style::WARNING, "warning:"), paint.plain(warning));
    }
    if report.problem.is_none() {
        text += &paint.with(style::GOOD, &format!("{} starts and opens a session.", report.agent));
        text.push('\n');
    }
    text
}

fn holder(held_by: HeldBy) -> &'static str {
    match held_by {
        HeldBy::Profile => "held by its profile",
        HeldBy::Sandbox => "held by the sandbox (Landlock)",
        HeldBy::NotNeeded => "which confines nothing",
        _ => "held by nothing",
    }
}

fn writable(report: &Report) -> String {
    let paths = report.writable.iter().map(|path| path.display().to_string());
    paths.chain(["a temporary directory".into()]).collect::<Vec<_>>().join(", ")
}

fn list<'a>(words: impl Iterator<Item = &'a str>, separator: &str, if_none: &str) -> String {
    let words: Vec<_> = words.collect();
    if words.is_empty() { if_none.into() } else { words.join(separator) }
}
