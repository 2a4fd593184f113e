"""Lines of the scripted model's scripts."""

import json


def say(text: str) -> str:
    return f"@@echo {json.dumps(text)}\n"


def call(tool: str, /, **arguments: object) -> str:
    """A round of one call."""
    return f"@@then {tool} {json.dumps(arguments)}\n"
