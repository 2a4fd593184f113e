"""The agents behind the gateway, and what the tests may expect of each."""

import json
import os
from dataclasses import asdict, dataclass

READ_NOTES = "What is in notes.txt?"


@dataclass(frozen=True)
class Backend:
    """The tests in every language read these, as JSON, from GATEWAY_BACKENDS."""

    name: str
    """Also the gateway's name for it as a plain model."""
    read_notes: str
    """The script for READ_NOTES, which uses a tool of its own."""
    input_tokens: int
    cached_tokens: int
    output_tokens: int = 7
    counts_reasoning: bool = False
    shows_arguments: bool = False
    """Whether it shows a call's arguments while its model writes them."""

    @property
    def in_workspace(self) -> str:
        return f"{self.name}-workspace"

    @property
    def second_name(self) -> str:
        """llm-comply runs its reasoning cases only for models with names like these."""
        return f"{self.name}-as-gpt-5-or-claude-4"

    def to_json(self) -> dict[str, object]:
        return {**asdict(self), "in_workspace": self.in_workspace}


ALL = [
    Backend("scripted", "@@activity\n@@echo RESULT hello", 11, 3),
    Backend("claude", '@@tool Read {"file_path": "notes.txt"}', 100, 40, shows_arguments=True),
    Backend(
        "codex",
        '@@tool exec text((await tools.exec_command({"cmd": "cat notes.txt"})).output)',
        100,
        40,
        counts_reasoning=True,
    ),
]


def chosen() -> list[Backend]:
    """Those that this run of the suite serves."""
    names = [backend["name"] for backend in json.loads(os.environ["GATEWAY_BACKENDS"])]
    return [backend for backend in ALL if backend.name in names]
