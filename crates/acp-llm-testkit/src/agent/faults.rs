//! The verbs that damage the wire or the process.

use std::io::{self, Write};
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use super::output::{BATCH, chunk, update_line, write_now};
use super::turn::{End, Turn};
use crate::script::{Directive, number, text};

impl Turn {
    pub(super) fn misbehave(&mut self, Directive { verb, args }: &Directive) -> Result<(), End> {
        self.out.flush();
        let session = self.session.id.as_str();
        let line = |text: &str| update_line(session, &chunk(text));
        let done = match verb.as_str() {
            "raw" => {
                let exact = serde_json::from_str::<String>(args);
                let raw = exact.unwrap_or_else(|_| format!("{args}\n"));
                write_now(raw.replace("$SESSION", session).as_bytes())
            }
            "hex" => write_now(&decode_hex(args)?),
            "split" => {
                self.answer.push_str("a😀b");
                write_split(&line("a😀b"))
            }
            "surrogate" => {
                self.answer.push_str("a😀b");
                let halves =
                    line("a%").replace('%', r"\ud83d") + &line("%b").replace('%', r"\ude00");
                write_now(halves.as_bytes())
            }
            "noise" => {
                self.answer.push_str("before after");
                let (before, after) = (line("before ").replace('\n', "\r\n"), line("after"));
                let (banner, junk) = (b"Scripted agent is ready\n\n", b"\xff\xfe\n42\n\x1b[2K");
                write_now(&[banner, before.as_bytes(), junk, after.as_bytes()].concat())
            }
            "endless" => write_endless(&line("%")),
            "stderr" => write_stderr(number(args)?),
            "log" => writeln!(io::stderr(), "{}", text(args)),
            "exit" => process::exit(number(args)?),
            "close-stdout" => close_stdout(),
            "child" => spawn_child(args.trim() == "detached").map(|pid| self.say(&pid.to_string())),
            _ => return Err(format!("there is no verb {verb:?}").into()),
        };
        done.map_err(|error| format!("{verb} failed: {error}").into())
    }
}

fn decode_hex(args: &str) -> Result<Vec<u8>, String> {
    let digits: Vec<char> = args.chars().filter(|c| !c.is_whitespace()).collect();
    let byte =
        |pair: &[char]| u8::try_from(pair[0].to_digit(16)? * 16 + pair.get(1)?.to_digit(16)?).ok();
    let bytes: Option<_> = digits.chunks(2).map(byte).collect();
    bytes.ok_or_else(|| format!("expected pairs of hex digits, found {args:?}"))
}

fn write_split(line: &str) -> io::Result<()> {
    // Held throughout, so that no other turn writes into the gap.
    let _stdout = io::stdout().lock();
    let (head, tail) = line.as_bytes().split_at(line.find('😀').unwrap_or_default() + 2);
    write_now(head)?;
    thread::sleep(Duration::from_millis(20));
    write_now(tail)
}

fn write_endless(line: &str) -> io::Result<()> {
    let _stdout = io::stdout().lock();
    write_now(line.split('%').next().unwrap_or_default().as_bytes())?;
    loop {
        write_now(&[b'x'; BATCH])?;
    }
}

fn write_stderr(bytes: usize) -> io::Result<()> {
    let batch = ("e".repeat(127) + "\n").repeat(BATCH / 128);
    (0..bytes)
        .step_by(BATCH)
        .try_for_each(|sent| io::stderr().write_all(&batch.as_bytes()[..BATCH.min(bytes - sent)]))
}

#[cfg(unix)]
fn close_stdout() -> io::Result<()> {
    let null = std::fs::File::options().write(true).open("/dev/null")?;
    Ok(rustix::stdio::dup2_stdout(null)?)
}

#[cfg(not(unix))]
fn close_stdout() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn spawn_child(detached: bool) -> io::Result<u32> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("--idle").stdin(Stdio::null());
    if detached {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        {
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            std::os::windows::process::CommandExt::creation_flags(
                &mut command,
                CREATE_NEW_PROCESS_GROUP,
            );
        }
    }
    Ok(command.spawn()?.id())
}
