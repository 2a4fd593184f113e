//! The account that pays for an agent's turns: what is known of its quota, and whether a turn may
//! start. What is known is shared with other processes through a file.

mod file;
mod hearsay;
mod limits;
mod reading;
mod record;
mod remarks;

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;

use self::file::RecordFile;
pub(crate) use self::hearsay::Hearsay;
pub(crate) use self::limits::{Admission, Models};
use self::record::Record;
use crate::agent::RunningAgent;
use crate::config::{KeyPlan, Login, Settings};
use crate::types::{Quota, Result};
use crate::util::Digest;

pub(crate) struct Account {
    state: Mutex<State>,
    /// Held while a turn that must keep to a limit asks for the quota.
    asking: tokio::sync::Mutex<()>,
    /// Its agent has been seen to report no quota.
    pub is_silent: AtomicBool,
}

struct State {
    record: Record,
    file: RecordFile,
    /// When the agent was last asked for its quota by this process.
    asked: Option<Instant>,
    /// The notices about keys that an answer has carried.
    told: HashSet<String>,
}

impl Account {
    /// Settings with equal keys spend the same account, wherever they work.
    pub(crate) fn key_of(settings: &Settings) -> Digest {
        let (profile, billing) = (settings.profile(), &settings.profile().billing);
        let mut names = settings.known_keys();
        let is_unprofiled = names.is_empty();
        let are_keys_unused = match settings.key_plan() {
            KeyPlan::Given(_) | KeyPlan::Kept(..) => false,
            KeyPlan::NoKey | KeyPlan::UnlessLoggedIn(_) => settings.login() != Login::Absent,
        };
        if are_keys_unused {
            names.clear();
        }
        if is_unprofiled {
            let given = settings.given_variables().into_iter().flat_map(|set| set.keys());
            names.extend(given.cloned());
        }
        names.extend(billing.login_variables.iter().chain(&billing.addresses).cloned());
        names.insert("HOME".into());
        let variables: Vec<_> =
            names.iter().filter_map(|name| Some((name, settings.variable(name)?))).collect();
        let state = profile.sandbox.state.filled(&|name| settings.variable(name));
        Digest::of(&(
            settings.agent(),
            &profile.command,
            &settings.process.streams,
            state,
            variables,
        ))
    }

    pub(crate) fn new(settings: &Settings, key: Digest) -> Self {
        let (record, asked, told) = Default::default();
        let state = State { record, file: RecordFile::new(settings, key), asked, told };
        Self {
            state: Mutex::new(state),
            asking: Default::default(),
            is_silent: AtomicBool::new(false),
        }
    }

    /// The last reading. It asks no agent.
    pub(crate) fn quota(&self, settings: &Settings) -> Quota {
        self.read(|record| Quota {
            agent: settings.agent().into(),
            windows: record.windows.clone(),
            has_extra_usage: record.has_extra_usage,
        })
    }

    /// Asks the agent, which costs no tokens.
    pub(crate) async fn refresh(&self, agent: &RunningAgent, settings: &Settings) -> Result<()> {
        self.is_silent.store(!agent.info.capabilities.quota, Relaxed);
        self.state.lock().asked = Some(Instant::now());
        agent.ask_quota(settings).await?;
        self.take_news(agent, &mut Hearsay::default(), settings);
        Ok(())
    }

    /// Whether the agent was asked so lately that it need not be again.
    pub(crate) fn is_fresh(&self, settings: &Settings) -> bool {
        self.state.lock().asked.is_some_and(|at| at.elapsed() < settings.profile().quota.recheck)
    }

    /// After a login, the account may be another.
    pub(crate) fn forget(&self) {
        self.change(|record| *record = Record::default());
    }

    /// Takes in what the agent has said since the last time.
    fn take_news(&self, agent: &RunningAgent, hearsay: &mut Hearsay, settings: &Settings) {
        let status = agent.take_quota();
        let reading = status.map(|it| reading::of_status(&it, &settings.profile().quota));
        let uses = std::mem::take(&mut hearsay.windows);
        if reading.is_some() || !uses.is_empty() {
            self.change(|record| {
                reading.into_iter().for_each(|reading| record.take_reading(reading));
                uses.into_iter().for_each(|window| record.take_use(window));
            });
        }
    }

    fn read<T>(&self, look: impl FnOnce(&Record) -> T) -> T {
        let State { record, file, .. } = &mut *self.state.lock();
        file.poll(record);
        record.expire(SystemTime::now());
        look(record)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Record) -> T) -> T {
        let State { record, file, .. } = &mut *self.state.lock();
        file.load(record);
        record.expire(SystemTime::now());
        let before = record.clone();
        let result = change(record);
        if *record != before {
            file.save(record);
        }
        result
    }
}
