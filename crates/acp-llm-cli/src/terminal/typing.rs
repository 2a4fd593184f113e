//! Keys that are pressed while an answer is written. The terminal would echo them into it, so it
//! is told to keep them, unseen and as they are, for the next prompt.

/// Holds keys back until it is dropped.
pub(crate) struct Held(());

/// Lets the terminal echo and edit lines until it is dropped.
pub(crate) struct Lent {
    was_held: bool,
}

/// It does nothing unless stdin is a terminal.
pub(crate) fn hold() -> Held {
    modes::hold();
    Held(())
}

/// For a question in the middle of an answer.
pub(crate) fn lend() -> Lent {
    Lent { was_held: restore() }
}

/// Puts the terminal back as it was. Tells whether keys were being held.
pub(crate) fn restore() -> bool {
    modes::restore()
}

impl Drop for Held {
    fn drop(&mut self) {
        restore();
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if self.was_held {
            modes::hold();
        }
    }
}

#[cfg(unix)]
mod modes {
    use std::io::stdin;

    use parking_lot::Mutex;
    use rustix::termios::{
        InputModes, LocalModes, OptionalActions::Now, Termios, tcgetattr, tcsetattr,
    };

    use crate::terminal::paint::takes_escapes;

    const BEGIN_BRACKETED_PASTE: &str = "\x1b[?2004h";
    const END_BRACKETED_PASTE: &str = "\x1b[?2004l";

    /// A static, as the thread that hears signals may have to end the program.
    static BEFORE: Mutex<Option<Termios>> = Mutex::new(None);

    pub(super) fn hold() {
        let Ok(mut modes) = tcgetattr(stdin()) else { return };
        BEFORE.lock().get_or_insert_with(|| modes.clone());
        modes.local_modes -= LocalModes::ECHO;
        // The editor leaves the editing to a terminal that is dumb.
        if takes_escapes() {
            modes.local_modes -= LocalModes::ICANON;
            modes.input_modes -= InputModes::ICRNL;
            // Without these marks, each line of a paste would become a message of its own.
            _ = std::fs::write("/dev/tty", BEGIN_BRACKETED_PASTE);
        }
        _ = tcsetattr(stdin(), Now, &modes);
    }

    pub(super) fn restore() -> bool {
        let Some(before) = BEFORE.lock().take() else { return false };
        _ = tcsetattr(stdin(), Now, &before);
        if takes_escapes() {
            _ = std::fs::write("/dev/tty", END_BRACKETED_PASTE);
        }
        true
    }
}

/// A console echoes keys only when they are read.
#[cfg(not(unix))]
mod modes {
    pub(super) fn hold() {}

    pub(super) fn restore() -> bool {
        false
    }
}
