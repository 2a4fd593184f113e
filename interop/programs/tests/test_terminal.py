"""A user who has never logged in to a coding tool gets an answer on its own screen."""

import os
import select
import subprocess
import termios
import time
from collections.abc import Callable

import pytest

from scripts import say
from user import PATIENCE_SECONDS, User

PROMPT = "Greet me."
# The model sends it in two halves, which a tool may draw apart.
ANSWER = "Good morning to you, and salutations"


def trust_the_project(user: User) -> None:
    """The tools would first ask about that, and Claude Code about its colours."""
    projects = {str(user.project): {"hasTrustDialogAccepted": True}}
    user.write("~/.claude.json", {"hasCompletedOnboarding": True, "projects": projects})
    user.write("~/.codex/config.toml", f'[projects."{user.project}"]\ntrust_level = "trusted"\n')


def watch(screen: int, until: Callable[[bytes], bool]) -> None:
    shown, deadline = b"", time.monotonic() + PATIENCE_SECONDS
    while not until(shown):
        assert time.monotonic() < deadline, shown
        if select.select([screen], [], [], 0.1)[0]:
            shown += os.read(screen, 65536)


@pytest.mark.parametrize("command", ["claude", "codex", "opencode --prompt", "pi"])
def test_on_a_terminal(user: User, command: str) -> None:
    trust_the_project(user)
    user.start_model({PROMPT: say(ANSWER)})
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (50, 120))
    run = subprocess.Popen(
        ["setsid", "--ctty", *user.pointed([*command.split(), PROMPT])],
        cwd=user.project,
        env={**user.variables, "TERM": "xterm-256color"},
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
    )
    try:
        watch(screen, until=lambda shown: ANSWER.split()[-1].encode() in shown)
        run.terminate()
        watch(screen, until=lambda _: run.poll() is not None)
    finally:
        run.kill()
        os.close(screen)
        os.close(terminal)
