//! Decides a reply. The model reads the script's progress from the conversation, and remembers only
//! which `once` lines it has played.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use super::conversation::{Conversation, Entry, Tool};
use crate::markup;
use crate::replies::Replies;
use crate::script::{self, Directive, first_word, halves, millis, number, text};

const RESULT_CHARACTERS: usize = 500;

#[derive(Default)]
pub(super) struct Plan {
    pub(super) steps: VecDeque<Step>,
    /// An HTTP status to fail with, and its message.
    pub(super) failure: Option<(u16, String)>,
    pub(super) finish: Finish,
}

pub(super) enum Step {
    Sleep(Duration),
    Send(Piece),
    Cut(Cut),
}

/// How a stream ends before its last event.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    Clean,
    Reset,
    /// With the API's own event for an overload.
    Error,
}

pub(super) enum Piece {
    Thought(String),
    Text(String),
    Call(Tool, String),
    /// A call whose arguments break off.
    HalfCall(Tool, String),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Finish {
    #[default]
    Stop,
    Calls,
    Length,
    Filtered,
}

impl Plan {
    pub(super) fn new(
        conversation: &Conversation,
        replies: &Replies,
        played: &mut HashSet<String>,
    ) -> Result<Self, String> {
        let mut plan = Self::default();
        if let Some(answer) = conversation.side_answer() {
            plan.say(answer);
            return Ok(plan);
        }
        let turn = Turn::last_of(&conversation.entries, replies);
        let mut steps = script::steps(turn.script.as_deref().unwrap_or_default());
        for _ in 0..turn.rounds {
            steps.find(|step| step[0].is_call());
        }
        let steps: Vec<_> = steps.collect();
        let next_round = steps.iter().position(|step| step[0].is_call());
        if turn.rounds > 0 && next_round.is_none() {
            plan.say(&result_answer(&turn.results));
        }
        let mut directives = steps[..next_round.map_or(steps.len(), |at| at + 1)].concat();
        // A fault that follows a round of calls ends the reply that makes them.
        let is_fault = |step: &&&[Directive]| step[0].is_cut();
        directives.extend(
            next_round.and_then(|at| steps.get(at + 1)).filter(is_fault).map(|it| it[0].clone()),
        );
        if turn.rounds > 0 {
            directives.drain(..usize::from(directives.first().is_some_and(Directive::is_cut)));
        }
        for (at, directive) in directives.iter().enumerate() {
            match directive.verb.as_str() {
                "once" if played.insert(format!("{:?} {} {at}", turn.script, turn.rounds)) => {
                    plan.add(&directive.postponed(), conversation)?;
                }
                "once" => {}
                _ => plan.add(directive, conversation)?,
            }
        }
        // Agents retry a reply without content; `@@echo` alone asks for one.
        let speaks = |step: &&[Directive]| matches!(step[0].verb.as_str(), "echo" | "slow");
        if turn.rounds == 0 && next_round.is_none() && !steps.iter().any(speaks) {
            plan.say("ok");
        }
        Ok(plan)
    }

    fn add(&mut self, directive: &Directive, conversation: &Conversation) -> Result<(), String> {
        let args = directive.args.as_str();
        let (first, rest) = first_word(args);
        match directive.verb.as_str() {
            "echo" => self.say(&text(args)),
            "think" => self.send(Piece::Thought(text(args))),
            "tool" | "then" => {
                let tool = conversation.tool(first);
                let input = if tool.custom { text(rest) } else { script::json(rest)?.to_string() };
                self.send(Piece::Call(tool, input));
                self.finish = Finish::Calls;
            }
            "sleep" => self.steps.push_back(Step::Sleep(millis(args)?)),
            "slow" => {
                for index in 0..number::<u16>(first)? {
                    self.send(Piece::Text(format!("w{index} ")));
                    self.steps.push_back(Step::Sleep(millis(rest)?));
                }
            }
            "half-tool" => {
                let input = script::json(rest)?.to_string();
                let half = halves(&input).next().unwrap_or_default();
                self.send(Piece::HalfCall(conversation.tool(first), half.into()));
            }
            "cut" => self.steps.push_back(Step::Cut(match args.trim() {
                "clean" => Cut::Clean,
                "reset" => Cut::Reset,
                "error" => Cut::Error,
                other => return Err(format!("a cut is clean, reset or error, not {other:?}")),
            })),
            "status" if rest.is_empty() => {
                self.failure = Some((number(first)?, format!("scripted failure {first}")));
            }
            "status" => self.failure = Some((number(first)?, text(rest))),
            "length" => self.finish = Finish::Length,
            "filter" => self.finish = Finish::Filtered,
            "next" => {}
            verb => return Err(format!("there is no verb {verb:?}")),
        }
        Ok(())
    }

    fn say(&mut self, text: &str) {
        halves(text).for_each(|half| self.send(Piece::Text(half.to_owned())));
    }

    fn send(&mut self, piece: Piece) {
        self.steps.push_back(Step::Send(piece));
    }
}

/// A user's prompt and the tool rounds that have followed it.
#[derive(Default)]
struct Turn {
    script: Option<Vec<Directive>>,
    rounds: usize,
    results: Vec<String>,
    is_calling: bool,
    is_answered: bool,
}

impl Turn {
    fn last_of(entries: &[Entry], replies: &Replies) -> Self {
        let mut turn = Self::default();
        let mut postponed = VecDeque::new();
        for entry in entries {
            match entry {
                Entry::User(blocks) => {
                    let script = script_in(blocks, replies);
                    let later = script.iter().flatten().filter(|line| line.verb == "next");
                    postponed.extend(later.map(Directive::postponed));
                    // Other text in mid-turn is the agent's own, such as a reminder.
                    if script.is_some() || turn.is_answered {
                        turn = Self { script, ..Self::default() };
                    }
                }
                Entry::Answer | Entry::Call => {
                    turn.settle(&mut postponed);
                    turn.is_answered = matches!(entry, Entry::Answer);
                    turn.is_calling |= !turn.is_answered;
                }
                Entry::Result(result) => {
                    if std::mem::take(&mut turn.is_calling) {
                        turn.rounds += 1;
                        turn.results.clear();
                    }
                    turn.is_answered = false;
                    turn.results.push(result.clone());
                }
            }
        }
        turn.settle(&mut postponed);
        turn
    }

    fn settle(&mut self, postponed: &mut VecDeque<Directive>) {
        self.script.get_or_insert_with(|| postponed.pop_front().into_iter().collect());
    }
}

fn script_in(blocks: &[String], replies: &Replies) -> Option<Vec<Directive>> {
    // An element that holds an image spans blocks, so they are read as one text.
    const BLOCK_END: &str = "\n\0\n";
    let outside = without_elements(&blocks.join(BLOCK_END));
    let written = outside.rsplit(BLOCK_END).map(script::parse).find(|script| !script.is_empty());
    // Agents add blocks of their own, so the user's need not be the last.
    let listed = || outside.rsplit(BLOCK_END).find_map(|block| replies.script_for(block));
    written.or_else(listed).or_else(|| {
        let results = markup::last_tool_results(&blocks.join("\n"));
        (!results.is_empty()).then(|| vec![Directive::echo(&result_answer(&results))])
    })
}

fn without_elements(text: &str) -> String {
    let (mut outside, mut from) = (String::new(), 0);
    for tag in markup::tags(text) {
        let closing = tag.closing();
        if tag.start >= from
            && let Some(length) = text[tag.end..].find(&closing)
        {
            outside.extend([&text[from..tag.start], "\n"]);
            from = tag.end + length + closing.len();
        }
    }
    outside + &text[from..]
}

fn result_answer(results: &[String]) -> String {
    let cut = |result: &String| result.chars().take(RESULT_CHARACTERS).collect();
    script::result_answer(&results.iter().map(cut).collect::<Vec<_>>())
}
