//! The floor for a gateway whose agent is running and has a session ready.

use anyhow::Result;

use super::recording::{Recording, Tap};
use crate::lab::{Home, Lab};
use crate::meter;
use crate::subjects::floor::Floor;
use crate::subjects::gateway::Gateway;
use crate::turn::{Reply, Stopwatch, Subject, Turn};

pub(super) struct Replay {
    floor: Floor,
    recording: Recording,
    /// It owns the files and directories that the recording names.
    _gateway: Gateway,
}

impl Replay {
    pub(super) fn record(
        lab: &Lab,
        home: &mut Home,
        agent: &str,
        program: &str,
        turn: &Turn,
    ) -> Result<Self> {
        let tap = Tap::new(home, program)?;
        home.variables.push(tap.variable()?);
        let mut gateway = Gateway::ours_on(lab, home, agent)?;
        gateway.ask(turn)?;
        let recording = tap.recording(&turn.expected)?;
        let floor = recording.start(&mut recording.command()?)?;
        Ok(Self { floor, recording, _gateway: gateway })
    }
}

impl Subject for Replay {
    /// Only the prompt is timed: no client can do better than to have a session ready.
    fn take(&mut self, _recorded: &Turn) -> Result<Reply> {
        let session = self.recording.open(&mut self.floor)?;
        meter::settle()?;
        self.recording.prompt(&mut self.floor, session, Stopwatch::start()?)
    }
}
