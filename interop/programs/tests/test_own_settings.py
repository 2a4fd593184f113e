"""A user who has another provider, stored keys and a login still reaches only the gateway."""

import re
import tomllib
from collections.abc import Callable

import pytest

from scripts import say
from user import SUITE, User

STORED = "stored-secret"
Files = dict[str, object]


def login(folder: str, url: str) -> Files:
    text = (SUITE.parent / "agents/fixtures/logins.toml").read_text().replace("{url}", url)
    files = tomllib.loads(text.replace("fake-login", STORED))
    return {f"~/{name}": content for name, content in files.items() if name.startswith(folder)}


def claude(url: str) -> Files:
    keys = {"ANTHROPIC_API_KEY": STORED, "ANTHROPIC_AUTH_TOKEN": STORED}
    settings = {"env": {"ANTHROPIC_BASE_URL": url, **keys}, "apiKeyHelper": f"echo {STORED}"}
    return {
        **login(".claude", url),
        "~/.claude/settings.json": settings,
        ".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1", **keys}},
    }


def codex(url: str) -> Files:
    provider = f'name = "own"\nbase_url = "{url}/v1"\nexperimental_bearer_token = "{STORED}"'
    return {
        **login(".codex", url),
        "~/.codex/config.toml": f'model_provider = "own"\n[model_providers.own]\n{provider}\n',
        "~/.codex/.env": f"OPENAI_API_KEY={STORED}\n",
    }


def opencode(url: str) -> Files:
    own = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"big": {}}}
    settings = {"$schema": "https://opencode.ai/config.json", "provider": {"own": own}}
    key = {"type": "api", "key": STORED}
    return {
        "~/.local/share/opencode/auth.json": {"own": key, "openai": key, "anthropic": key},
        "~/.config/opencode/opencode.json": {**settings, "small_model": "own/big"},
        "opencode.json": {**settings, "model": "own/big", "agent": {"build": {"model": "own/big"}}},
    }


def pi(url: str) -> Files:
    own = {"baseUrl": url, "api": "openai-completions", "apiKey": STORED, "models": [{"id": "big"}]}
    return {
        "~/.pi/agent/auth.json": {"openai": {"type": "api_key", "key": STORED}},
        "~/.pi/agent/models.json": {"providers": {"own": own}},
        "~/.pi/agent/settings.json": {"defaultProvider": "own", "defaultModel": "big"},
    }


def aider(url: str) -> Files:
    settings = {"model": "gemini", "openai-api-key": STORED, "openai-api-base": url}
    return {
        "~/.aider.conf.yml": {**settings, "set-env": [f"OPENAI_BASE_URL={url}"]},
        "~/.aider/oauth-keys.env": f"OPENROUTER_API_KEY={STORED}\n",
        ".env": f"OPENAI_API_KEY={STORED}\nOPENAI_BASE_URL={url}\nAIDER_MODEL=deepseek\n",
    }


def llm(url: str) -> Files:
    folder = "~/.config/io.datasette.llm"
    own = {"model_id": "own", "model_name": "big", "api_base": url, "api_key_name": "openai"}
    return {
        f"{folder}/keys.json": {"openai": STORED},
        f"{folder}/extra-openai-models.yaml": [own],
        f"{folder}/default_model.txt": "own",
    }


def agents_homes(user: User) -> dict[str, str]:
    """The agent would rightly heed the settings that are here meant for the program."""
    homes = {name: user.scratch / name for name in ["CLAUDE_CONFIG_DIR", "CODEX_HOME"]}
    for home in homes.values():
        home.mkdir()
    return {name: str(home) for name, home in homes.items()}


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        (claude, ["-p"]),
        (codex, ["exec", "-c", 'model_verbosity="low"']),
        (opencode, ["run"]),
        (pi, ["-p"]),
        (aider, ["--yes-always", "--message"]),
        (llm, []),
    ],
)
def test_own_settings(user: User, settings: Callable[[str], Files], arguments: list[str]) -> None:
    vendor = f"{user.elsewhere.url}/vendor"
    files = settings(vendor)
    user.start_model({"Greet me.": say("Good morning")}, **agents_homes(user))
    for name, content in files.items():
        user.write(name, content)
    before = {name: user.path(name).read_text() for name in files}

    assert "Good morning" in user.run(user.tapped(settings.__name__), *arguments, "Greet me.")

    assert user.turns()["new"] + user.turns()["transcript"] > 0
    assert STORED not in user.sent_to_gateway()
    assert [it for it in user.elsewhere.requests if re.search("vendor|127.0.0.1", it)] == []
    assert {name: user.path(name).read_text() for name in files} == before


@pytest.mark.parametrize(
    ("agent", "words"),
    # As an agent, Pi cannot call a program's tools.
    [("claude", "-p"), ("codex", "exec"), ("opencode", "run"), ("pi", "--no-tools -p")],
)
def test_an_agent_behind_its_own_command_line_does_not_loop_back(user: User, words: str) -> None:
    user.start_model({"Greet me.": say("Good morning")})
    assert "Good morning" in user.run(user.agent, *words.split(), "Greet me.")
    assert user.turns()["new"] > 0
