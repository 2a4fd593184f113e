"""What the tests of both official SDKs ask."""

import re

from pydantic import BaseModel


class City(BaseModel):
    name: str
    country: str


class Add(BaseModel):
    a: int
    b: int


PARIS = City(name="Paris", country="France")
DESCRIBE = "Describe Paris."
THINK = "@@think Let me see.\n@@echo Hello there"
# A later round or turn is played only by the session that got the script.
TWO_ROUNDS = '@@tool Add {"a": 1, "b": 2}\n@@then Add {"a": 3, "b": 4}'
TWO_TURNS = "@@think Hmm.\n@@echo first\n@@next echo second"
LONG = "@@echo " + "word " * 200


def reported_result(answer):
    """The tool result that a scripted answer repeats. Codex puts lines of its own before it."""
    match = re.fullmatch(r"RESULT (?:.*\n)*(.*)", answer)
    assert match, answer
    return match[1]
