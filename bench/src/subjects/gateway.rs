//! HTTP gateways, and the load generator.

use std::fs::File;
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::dialect::Dialect;
use super::relay::Relay;
use crate::http::{self, Connection, Message};
use crate::lab::{Home, Lab, command_line};
use crate::meter::{self, Running};
use crate::turn::{Reply, Subject, Turn};

pub(crate) struct Gateway {
    process: Running,
    port: u16,
    model: String,
    pub dialect: Dialect,
    _relay: Option<Relay>,
}

/// What a burst of requests came to. Times are in seconds.
#[derive(Clone)]
pub(crate) struct Load {
    requests: usize,
    pub wall: f64,
    pub cpu: f64,
    pub generator_cpu: f64,
}

impl Load {
    pub(crate) fn count(&self) -> f64 {
        self.requests as f64
    }
}

impl Gateway {
    pub(crate) fn ours(lab: &Lab, home: &Home, agent: &[String]) -> Result<Self> {
        Self::serve(lab, home, ["--command", &command_line(agent)], "custom")
    }

    pub(crate) fn ours_on(lab: &Lab, home: &Home, agent: &str) -> Result<Self> {
        Self::serve(lab, home, ["--agent", agent], agent)
    }

    /// Serves an alias of this configuration.
    pub(crate) fn ours_with(lab: &Lab, home: &Home, config: &str, alias: &str) -> Result<Self> {
        home.write(".config/acp-llm/config.toml", config)?;
        Self::ours_on(lab, home, alias)
    }

    fn serve(lab: &Lab, home: &Home, agent: [&str; 2], model: &str) -> Result<Self> {
        let port = http::listen()?.1;
        let mut command = home.command(lab.program("acp-llm"));
        command.args(["serve", "--port", &port.to_string()]).args(agent);
        Self::start(command.env("ACP_LLM_API_KEY", http::KEY), home, port, model)
    }

    pub(crate) fn acpbox(lab: &Lab, home: &Home, agent: &[String]) -> Result<Self> {
        let port = http::listen()?.1;
        let mut command = home.command(lab.peer("python/bin/acpbox"));
        command
            .env("ACPBOX_GATEWAY_HOST", "127.0.0.1")
            .env("ACPBOX_GATEWAY_PORT", port.to_string());
        command.env("ACPBOX_ACP_COMMAND", json!(agent).to_string());
        // It sends any other model's name to the agent as a mode.
        Self::start(command.env("ACPBOX_ACP_WORKSPACE", home.path("work")), home, port, "")
    }

    pub(crate) fn acp_openai_gateway(lab: &Lab, home: &Home, agent: &[String]) -> Result<Self> {
        let relay = Relay::start(home.command(&agent[0]).args(&agent[1..]))?;
        let port = http::listen()?.1;
        let mut command = home.command(lab.peer("python/bin/acp-openai-gateway"));
        command.env("GATEWAY_HOST", "127.0.0.1").env("GATEWAY_PORT", port.to_string());
        command.env("ACP_URL", &relay.url).env("ACP_CWD", home.path("work"));
        Ok(Self { _relay: Some(relay), ..Self::start(&mut command, home, port, "acp")? })
    }

    fn start(command: &mut Command, home: &Home, port: u16, model: &str) -> Result<Self> {
        let name = format!("gateway-{port}.log");
        let log = File::create(home.path(&name))?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let (mut process, began) = (Running::start(command)?, Instant::now());
        while Connection::to(port).is_err() {
            let is_hopeful = process.0.try_wait()?.is_none() && began.elapsed().as_secs() < 120;
            ensure!(is_hopeful, "the gateway did not start: {}", home.tail(&name));
            thread::sleep(Duration::from_millis(5));
        }
        Ok(Self { process, port, model: model.into(), dialect: Dialect::Chat, _relay: None })
    }

    pub(crate) fn resident(&self) -> Result<f64> {
        meter::resident(self.process.0.id())
    }

    pub(crate) fn peak(&self) -> Result<f64> {
        meter::peak(self.process.0.id())
    }

    fn cpu(&self) -> Result<f64> {
        meter::cpu(self.process.0.id())
    }

    fn post(&self, body: &Value) -> String {
        http::post(self.port, self.dialect.path(), &body.to_string())
    }

    /// Sends each list of turns over a connection of its own, until they or the time run out.
    /// Requests are made before the clock starts, and answers are checked after it stops.
    pub(crate) fn load(&self, lists: &[Vec<Turn>], limit: Duration) -> Result<Load> {
        let mut clients = Vec::new();
        for turns in lists {
            let requests = turns.iter().map(|it| self.post(&self.dialect.request(&self.model, it)));
            clients.push((Connection::to(self.port)?, requests.collect::<Vec<_>>()));
        }
        let start = Barrier::new(lists.len() + 1);
        let send = |(mut connection, requests): (Connection, Vec<String>)| {
            start.wait();
            let began = Instant::now();
            let in_time = requests.iter().take_while(|_| began.elapsed() < limit);
            in_time.map(|request| connection.exchange(request)).collect::<Result<Vec<_>>>()
        };
        let (cpu, generator_cpu) = (self.cpu()?, meter::cpu(std::process::id())?);
        let (began, answers) = thread::scope(|scope| {
            let threads: Vec<_> = clients.into_iter().map(|it| scope.spawn(|| send(it))).collect();
            let began = Instant::now();
            start.wait();
            let ends = threads.into_iter().map(|it| it.join().map_err(|_| anyhow!("a panic"))?);
            (began, ends.collect::<Result<Vec<_>>>())
        });
        let (wall, cpu) = (began.elapsed().as_secs_f64(), self.cpu()? - cpu);
        let generator_cpu = meter::cpu(std::process::id())? - generator_cpu;
        let mut requests = 0;
        for (turn, answer) in lists.iter().zip(answers?).flat_map(|(it, got)| it.iter().zip(got)) {
            let text = self.dialect.text(&serde_json::from_slice(&answer.body)?);
            turn.check(&Reply { text, ..Reply::default() })?;
            requests += 1;
        }
        Ok(Load { requests, wall, cpu, generator_cpu })
    }

    fn read_events(&self, answer: &Message, began: Instant, reply: &mut Reply) -> Result<()> {
        let mut offset = 0;
        for line in answer.body.split(|&byte| byte == b'\n') {
            offset += line.len() + 1;
            let Some(data) = line.strip_prefix(b"data: ").filter(|it| it != b"[DONE]") else {
                continue;
            };
            let event = serde_json::from_slice(data)?;
            let (text, reasoning) = self.dialect.delta(&event)?;
            if reply.text.is_empty() && !text.is_empty() {
                let arrival = answer.arrivals.iter().find(|(length, _)| *length >= offset);
                reply.first = (arrival.context("an event has no end")?.1 - began).as_secs_f64();
            }
            reply.text.push_str(text);
            reply.details.push_str(reasoning);
        }
        Ok(())
    }
}

impl Subject for Gateway {
    fn take(&mut self, turn: &Turn) -> Result<Reply> {
        let mut connection = Connection::to(self.port)?;
        let (mut body, mut reply) = (self.dialect.request(&self.model, turn), Reply::default());
        loop {
            let request = self.post(&body);
            let (cpu, began) = (self.cpu()?, Instant::now());
            let answer = connection.exchange(&request)?;
            reply.wall += began.elapsed().as_secs_f64();
            reply.cpu += self.cpu()? - cpu;
            if turn.stream {
                self.read_events(&answer, began, &mut reply)?;
                return Ok(reply);
            }
            let answer = serde_json::from_slice(&answer.body)?;
            if !self.dialect.answer_calls(&answer, &mut body) {
                return Ok(Reply { text: self.dialect.text(&answer), first: reply.wall, ..reply });
            }
        }
    }
}
