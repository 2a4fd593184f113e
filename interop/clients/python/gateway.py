"""Starts `acp-llm serve` and the scripted models under it. They end with the sandbox."""

import json
import os
import shlex
import socket
import subprocess
import time
from pathlib import Path

from backends import READ_NOTES, Backend

SUITE = Path(__file__).resolve().parent.parent
KEY = "not-a-secret"
# The sandbox has a network of its own, so no port is taken.
PORT = 18000
PATIENCE_SECONDS = 60


def start(backends: list[Backend], scratch: Path) -> dict[str, str]:
    """Returns the variables by which tests find the gateway."""
    workspace = scratch / "workspace"
    workspace.mkdir()
    (workspace / "notes.txt").write_text("hello\n")
    agents = [backend.name for backend in backends if backend.name != "scripted"]
    config = f"[gateway]\nagents = {json.dumps(agents)}\n"
    environment = {**os.environ, "ACP_LLM_API_KEY": KEY}
    for backend in backends:
        flags = script_flags(backend, scratch)
        if backend.name in agents:
            agent = {"agent": backend.name}
            environment |= offline_variables(backend.name, start_model(flags))
        else:
            agent = {"command": shlex.join([program("scripted-agent"), *flags])}
            config += alias(backend.name, agent)
        config += alias(backend.second_name, agent)
        config += alias(backend.in_workspace, {**agent, "cwd": str(workspace)})
    (scratch / "config.toml").write_text(config)

    command = [program("acp-llm"), "serve", "--config", "config.toml", "--port", str(PORT)]
    with log_file(scratch).open("w") as log:
        server = subprocess.Popen(command, cwd=scratch, env=environment, stdout=log, stderr=log)
    if not comes_up(server):
        raise SystemExit(f"the gateway did not start:\n{log_file(scratch).read_text()}")
    return {
        "ACP_LLM_API_KEY": KEY,
        "GATEWAY_URL": f"http://127.0.0.1:{PORT}",
        "GATEWAY_BACKENDS": json.dumps([backend.to_json() for backend in backends]),
        "GATEWAY_LOGS": str(scratch),
    }


def log_file(scratch: Path) -> Path:
    return scratch / "gateway.log"


def program(name: str) -> str:
    return str(Path(os.environ["PROGRAMS"], name))


def alias(name: str, settings: dict[str, str]) -> str:
    lines = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items()
    )
    return f"[aliases.{name}]\n{''.join(lines)}"


def script_flags(backend: Backend, scratch: Path) -> list[str]:
    """The scripted agent and the scripted model take the same."""
    common = json.loads((SUITE / "replies.json").read_bytes())
    replies = scratch / f"{backend.name}-replies.json"
    replies.write_text(json.dumps([*common, {"when": READ_NOTES, "script": backend.read_notes}]))
    return ["--replies", str(replies), "--log", str(scratch / f"{backend.name}.jsonl")]


def start_model(flags: list[str]) -> str:
    model = subprocess.Popen([program("scripted-model"), *flags], stdout=subprocess.PIPE, text=True)
    url = model.stdout and model.stdout.readline().strip()
    if not url:
        raise SystemExit("the scripted model did not start")
    return url


def offline_variables(agent: str, url: str) -> dict[str, str]:
    settings = json.loads((SUITE.parent / "offline.json").read_text().replace("{url}", url))
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in settings[agent]["env"].items()
    }


def comes_up(server: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                return True
        time.sleep(0.05)
    return False
