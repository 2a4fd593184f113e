"""The recipes run, and docs/reference/clients.md shows them as they are."""

import os
import re
import subprocess
import sys

import pytest
from left_out import LEFT_OUT

from gateway import SUITE

MANUAL = (SUITE / "../../docs/reference/clients.md").read_text()
RUN_WITH = {
    ".go": ["go", "run"],
    ".ts": ["node", "--experimental-strip-types"],
    ".py": [sys.executable],
}
# Codex puts lines of its own before a tool's result.
FIVE = r"RESULT (.*\n)*5\n"
PRINTS = {
    "eino/recipes/react/main.go": FIVE,
    "eino/recipes/activity/main.go": r"(?s).*\[completed\] [^\n]*notes\.txt.*RESULT .*hello.*",
    "ai-sdk/recipes/chat.ts": FIVE,
    "ai-sdk/recipes/responses.ts": r"\[thinking\]\s+An easy one\.\s+Paris\n",
    "python/recipes/openai_sdk.py": "Paris\nname='Paris' country='France'\n",
    "python/recipes/anthropic_sdk.py": "Paris\n",
    "python/recipes/langchain_chat.py": FIVE,
}


@pytest.mark.parametrize("recipe", PRINTS)
def test_a_recipe_prints_its_answer(backend, recipe):
    path = SUITE / recipe
    model = backend.in_workspace if "activity" in recipe else backend.name
    printed = subprocess.check_output(
        [*RUN_WITH[path.suffix], path.name],
        cwd=path.parent,
        env={**os.environ, "GATEWAY_MODEL": model},
        text=True,
        timeout=600,
    )
    assert re.fullmatch(PRINTS[recipe], printed), printed


def test_the_manual_shows_each_recipe_as_it_is():
    shown = re.findall(r"^```(?:go|ts|python)\n(.*?)^```$", MANUAL, re.MULTILINE | re.DOTALL)
    assert shown == [(SUITE / recipe).read_text() for recipe in PRINTS]


def test_the_manual_names_each_case_that_is_left_out():
    assert [case for case in LEFT_OUT if f"`{case}`" not in MANUAL] == []
