"""A program's share of turns with a history that needed no full transcript."""

import re

from user import SUITE, User

GUIDE = SUITE.parents[1] / "docs/guides/programs.md"
measured: list[str] = []


def check(program: str, user: User, *, at_least: float = 0.9) -> None:
    """The share must also be what the guide's table says."""
    turns = user.turns()
    with_history = turns.total() - turns["new"]
    spared = with_history - turns["transcript"]
    share = f"{spared} of {with_history} ({spared / with_history:.0%})"
    measured.append(f"{program}, on {user.agent}: {share} {dict(turns)}")
    assert with_history >= 10, "the job is too short to tell"
    assert spared / with_history >= at_least
    row = rf"^\| {re.escape(program)} \|.* \| (\d+ of .*) \|$"
    assert re.findall(row, GUIDE.read_text(), re.MULTILINE) == [share]
