//! A pseudo-terminal with an emulated screen.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Terminal {
    /// All that was written to the terminal.
    pub bytes: Vec<u8>,
    pub master: Box<dyn MasterPty + Send>,
    emulator: vt100::Parser,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    deadline: Instant,
}

impl Terminal {
    pub(crate) fn run(command: &Command) -> Self {
        Self::in_shell(command, "exec \"$@\"")
    }

    /// `"$@"` in the script is the command.
    pub(crate) fn in_shell(command: &Command, script: &str) -> Self {
        let size = PtySize { rows: 60, cols: 100, ..PtySize::default() };
        let pty = native_pty_system().openpty(size).unwrap();
        let mut shell = CommandBuilder::new("/bin/sh");
        shell.args(["-c", script, "sh"]);
        shell.arg(command.get_program());
        shell.args(command.get_args());
        shell.cwd(command.get_current_dir().unwrap());
        shell.env_clear();
        command.get_envs().for_each(|(name, value)| shell.env(name, value.unwrap()));
        let (sender, output) = mpsc::channel();
        let mut reader = pty.master.try_clone_reader().unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        Self {
            bytes: Vec::new(),
            emulator: vt100::Parser::new(size.rows, size.cols, 0),
            child: pty.slave.spawn_command(shell).unwrap(),
            keyboard: pty.master.take_writer().unwrap(),
            master: pty.master,
            output,
            deadline: Instant::now() + PATIENCE,
        }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub(crate) fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Marks the text as pasted, if the program has asked for that.
    pub(crate) fn paste(&mut self, text: &str) -> &mut Self {
        match self.emulator.screen().bracketed_paste() {
            true => self.press(&format!("\u{1b}[200~{text}\u{1b}[201~")),
            false => self.press(text),
        }
    }

    pub(crate) fn text(&self) -> String {
        self.emulator.screen().contents()
    }

    /// The first cell of a text that is on the screen.
    pub(crate) fn cell(&self, wanted: &str) -> &vt100::Cell {
        let screen = self.emulator.screen();
        let place = screen
            .rows(0, u16::MAX)
            .zip(0..)
            .find_map(|(line, row)| Some((row, line[..line.find(wanted)?].chars().count() as u16)));
        place.and_then(|(row, column)| screen.cell(row, column)).unwrap()
    }

    #[track_caller]
    pub(crate) fn wait_for(&mut self, wanted: &str) -> &mut Self {
        self.wait_until(|text| text.contains(wanted))
    }

    #[track_caller]
    pub(crate) fn wait_until(&mut self, holds: impl Fn(&str) -> bool) -> &mut Self {
        while !holds(&self.text()) {
            assert!(self.read(), "the program ended with this screen:\n{}", self.text());
        }
        self
    }

    /// Waits for the end, and gives the exit status as a shell would.
    #[track_caller]
    pub(crate) fn finish(&mut self) -> u32 {
        while self.read() {}
        let status = self.child.wait().unwrap();
        let is_of_ctrl_c = status.signal().is_some_and(|name| name.starts_with("Interrupt"));
        if is_of_ctrl_c { 130 } else { status.exit_code() }
    }

    #[track_caller]
    fn read(&mut self) -> bool {
        match self.output.recv_timeout(self.deadline.saturating_duration_since(Instant::now())) {
            Ok(bytes) => {
                self.emulator.process(&bytes);
                self.bytes.extend(bytes);
                true
            }
            Err(RecvTimeoutError::Disconnected) => false,
            Err(RecvTimeoutError::Timeout) => panic!("stuck at this screen:\n{}", self.text()),
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}
