import os
from collections.abc import Iterator
from pathlib import Path

import pytest

import shares
from user import User


@pytest.fixture(params=["claude", "codex"] if os.environ.get("INTEROP_FULL") == "1" else ["claude"])
def agent(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def user(tmp_path: Path, agent: str) -> Iterator[User]:
    assert os.environ.get("ACP_LLM_SANDBOX"), "real agents run only in interop/sandbox"
    user = User(tmp_path, agent)
    yield user
    user.close()


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    for line in shares.measured:
        terminalreporter.write_line(line)
