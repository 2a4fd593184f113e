//! Each feature through each interface, at three sizes.

use anyhow::Result;

use super::features::{FEATURES, Feature};
use crate::lab::{Home, Lab};
use crate::meter;
use crate::report::Unit::Seconds;
use crate::report::{Samples, Section, digits, table, verdict};
use crate::subjects::cli::{Cli, Program};
use crate::subjects::dialect::Dialect;
use crate::subjects::gateway::Gateway;
use crate::subjects::worker::{Kind, Worker};
use crate::turn::{Reply, Subject, Turn};

/// Caches and fresh pages alone can make a unit this much dearer in an input ten times as large.
const TOLERATED_GROWTH: f64 = 1.5;
const PAUSE_MS: u16 = 200;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Interface {
    Library,
    Blocking,
    Rig,
    Piped,
    Warm,
    Terminal,
    Http(Dialect),
}

const INTERFACES: [(&str, Interface); 9] = [
    ("library", Interface::Library),
    ("blocking", Interface::Blocking),
    ("Rig", Interface::Rig),
    ("CLI, piped", Interface::Piped),
    ("CLI, warm", Interface::Warm),
    ("CLI, terminal", Interface::Terminal),
    ("Chat Completions", Interface::Http(Dialect::Chat)),
    ("Responses", Interface::Http(Dialect::Responses)),
    ("Messages", Interface::Http(Dialect::Messages)),
];

/// An interface that has been warmed up, with a home of its own.
pub(super) struct Setting<'a> {
    pub lab: &'a Lab,
    pub home: &'a Home,
    interface: Interface,
    subject: Box<dyn Subject + 'a>,
    turns: usize,
}

impl<'a> Setting<'a> {
    fn new(lab: &'a Lab, home: &'a Home, interface: Interface, flags: &[&str]) -> Result<Self> {
        let agent = lab.agent(flags);
        let worker = |kind| Worker::ours(lab, home, kind, &agent).map(Box::new);
        let mut subject: Box<dyn Subject> = match interface {
            Interface::Library => worker(Kind::Library)?,
            Interface::Blocking => worker(Kind::Blocking)?,
            Interface::Rig => worker(Kind::Rig)?,
            Interface::Piped => Box::new(Cli { lab, home, program: Program::Piped }),
            Interface::Warm => Box::new(Cli { lab, home, program: Program::Warm }),
            Interface::Terminal => Box::new(Cli { lab, home, program: Program::Terminal }),
            Interface::Http(dialect) => {
                let mut gateway = Gateway::ours(lab, home, &agent)?;
                gateway.dialect = dialect;
                Box::new(gateway)
            }
        };
        subject.ask(&Turn::echo("hello"))?;
        Ok(Self { lab, home, interface, subject, turns: 0 })
    }

    pub(super) fn ask(&mut self, turn: &Turn) -> Result<Reply> {
        self.turns += 1;
        self.subject.ask(turn)
    }

    /// For a turn that only prepares another, and that the command line could not take.
    pub(super) fn ask_library(&mut self, turn: &Turn) -> Result<Reply> {
        match self.interface {
            Interface::Piped | Interface::Warm => {
                Self::new(self.lab, self.home, Interface::Library, &[])?.ask(turn)
            }
            _ => self.ask(turn),
        }
    }

    pub(super) fn fresh_name(&self) -> String {
        format!("session-{}", self.turns)
    }
}

impl Drop for Setting<'_> {
    fn drop(&mut self) {
        if self.interface == Interface::Warm {
            self.home.command(self.lab.program("acp-llm")).arg("stop").output().ok();
        }
    }
}

pub(super) fn run(lab: &Lab) -> Section {
    let mut rows = Vec::new();
    for feature in &FEATURES {
        let sizes = feature.sizes.map(|size| size.to_string()).join(", ");
        let mut title = format!("{}: {sizes} {}s", feature.name, feature.unit);
        for (name, interface) in INTERFACES.into_iter().filter(|it| (feature.is_offered)(it.1)) {
            let part = format!("wide: {}: {name}", feature.name);
            if let Some(cells) = lab.part(&part, || measure(lab, feature, interface)) {
                rows.push([vec![std::mem::take(&mut title), name.into()], cells].concat());
            }
        }
    }
    let header =
        ["Feature", "Through", "Small", "Medium", "Large", "CPU a unit", "Growth", "Linear"];
    let waits = INTERFACES.into_iter().filter_map(|(name, interface)| {
        let first = lab.part(&format!("wide: pause: {name}"), || first_chunk(lab, interface))?;
        let is_prompt = first.median() < f64::from(PAUSE_MS) / 1000.0;
        Some(vec![name.into(), first.show(Seconds), verdict(is_prompt)])
    });
    let before = format!("A chunk before a pause of {PAUSE_MS} ms");
    let waits = table(&["Through", &before, "Shown at once"], waits);
    Section { markdown: format!("{}\n{waits}", table(&header, rows)), ..Section::default() }
}

fn measure(lab: &Lab, feature: &Feature, interface: Interface) -> Result<Vec<String>> {
    let sample = |times: [usize; 3], figure: fn(&Reply) -> f64| {
        let home = Home::new()?;
        let mut setting = Setting::new(lab, &home, interface, feature.agent_flags)?;
        let at_size = |(size, times)| {
            let replies = (0..lab.times(times)).map(|_| (feature.measure)(&mut setting, size));
            replies.map(|reply| Ok(figure(&reply?))).collect::<Result<Samples>>()
        };
        feature.sizes.into_iter().zip(times).map(at_size).collect::<Result<Vec<_>>>()
    };
    let walls = sample([9, 5, 3], |it| it.wall)?;
    let cpus = meter::on_one_core(|| sample([1, 7, 3], |it| it.cpu))?;
    let unit_cost = |at: usize| cpus[at].median() / feature.sizes[at] as f64;
    let growth = unit_cost(2) / unit_cost(1);
    let verdicts = [format!("{}×", digits(growth)), verdict(growth <= TOLERATED_GROWTH)];
    let times = walls.iter().map(|it| it.show(Seconds));
    Ok(times.chain([Seconds.show(unit_cost(2))]).chain(verdicts).collect())
}

fn first_chunk(lab: &Lab, interface: Interface) -> Result<Samples> {
    let home = Home::new()?;
    let mut setting = Setting::new(lab, &home, interface, &[])?;
    let script = format!("@@chunk Early\n@@sleep {PAUSE_MS}\n@@chunk \" and late\"");
    let turn = Turn::scripted(&script, "Early and late").streamed();
    (0..lab.times(3)).map(|_| Ok(setting.ask(&turn)?.first)).collect()
}
