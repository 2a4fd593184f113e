"""A user with an empty home and a git repository, behind a proxy, and a real agent."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from elsewhere import Elsewhere

SUITE = Path(__file__).resolve().parent
BUILT = Path(os.environ["BUILT"])
PATIENCE_SECONDS = 120
# The programs' downloads, checks for updates and analytics. Every other setting is the default.
OFFLINE = {
    "AIDER_ANALYTICS": "false",
    "AIDER_CHECK_UPDATE": "false",
    "AIDER_SHOW_RELEASE_NOTES": "false",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "PI_OFFLINE": "1",
}


class User:
    def __init__(self, scratch: Path, agent: str) -> None:
        self.scratch, self.agent = scratch, agent
        self.home, self.project = scratch / "home", scratch / "project"
        self.log = scratch / "gateway.log"
        self.model: subprocess.Popen[str] | None = None
        self.elsewhere = Elsewhere()
        path = [claude_code().parent, Path(sys.executable).parent, SUITE / ".venvs/aider/bin"]
        self.variables = {
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "PATH": os.pathsep.join([*map(str, path), os.environ["PATH"]]),
            "TMPDIR": os.environ["TMPDIR"],
            **OFFLINE,
            **{name: self.elsewhere.url for name in ["HTTP_PROXY", "HTTPS_PROXY"]},
        }
        self.write("~/.gitconfig", "[user]\nname = User\nemail = user@example.test\n")
        self.write("README.md", "# A project\n")
        self.shell("git init -q && git add . && git commit -qm Begin")

    def path(self, name: str) -> Path:
        return self.home / name[2:] if name.startswith("~/") else self.project / name

    def write(self, name: str, content: object) -> None:
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(as_text(content))

    def start_model(self, scripts: Mapping[str, str], **agents_variables: str) -> None:
        """The model plays the first script whose key is in the prompt."""
        replies = self.scratch / "replies.json"
        replies.write_text(json.dumps([{"when": key, "script": it} for key, it in scripts.items()]))
        flags = ["--replies", str(replies), "--log", str(self.scratch / "model.jsonl")]
        self.model = subprocess.Popen(
            [BUILT / "scripted-model", *flags], stdout=subprocess.PIPE, text=True
        )
        assert self.model.stdout
        url = self.model.stdout.readline().strip()
        text = (SUITE.parent / "offline.json").read_text().replace("{url}", url)
        offline = json.loads(text)[self.agent]
        for name, content in offline["files"].items():
            self.write(f"~/{name}", content)
        # Only the agent gets these, so a program has no other way to the model than the gateway.
        variables = {**offline["env"], **agents_variables}
        pairs = (f"{name} = {json.dumps(as_text(it))}\n" for name, it in variables.items())
        self.write("~/.config/acp-llm/config.toml", f"[defaults.env]\n{''.join(pairs)}")

    def close(self) -> None:
        self.elsewhere.close()
        if self.model:
            self.model.kill()
            self.model.communicate()

    def run(self, *command: str, typed: str = "") -> str:
        """Runs a program through `acp-llm run`, and returns its output."""
        return self.shell(f"exec {shlex.join(self.pointed(command))}", typed)

    def pointed(self, command: Sequence[str]) -> list[str]:
        flags = ["--agent", self.agent, "--log", str(self.log)]
        return [str(BUILT / "acp-llm"), "run", *flags, "--", *command]

    def run_job(self, name: str, *arguments: str) -> str:
        return self.run("python", str(SUITE / "jobs" / name), *arguments)

    def tapped(self, program: str) -> str:
        """A stand-in of the same name, which records what `sent_to_gateway` returns."""
        real = shutil.which(program, path=self.variables["PATH"])
        tap = shlex.join(map(str, [sys.executable, SUITE / "tap.py", self.scratch / "sent", real]))
        stand_in = self.scratch / program
        stand_in.write_text(f'#!/bin/sh\nexec {tap} "$@"\n')
        stand_in.chmod(0o755)
        return str(stand_in)

    def sent_to_gateway(self) -> str:
        return (self.scratch / "sent").read_text()

    def shell(self, line: str, typed: str = "") -> str:
        done = subprocess.run(
            line,
            shell=True,
            check=False,
            cwd=self.project,
            env=self.variables,
            input=typed,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        print(done.stdout, done.stderr)
        return done.stdout

    def turns(self) -> Counter[str]:
        """How the gateway's turns found their sessions. None of them may have failed."""
        log = self.log.read_text()
        print(log)
        calls = re.findall(r" POST /v1/(?:chat/completions|responses|messages) .*", log)
        assert [call for call in calls if "error=" in call] == []
        return Counter(re.findall(r' session="(\w+)"', log))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def claude_code() -> Path:
    """Claude Code's own command line, which its ACP adapter brings along."""
    adapter = shutil.which("claude-agent-acp")
    assert adapter, "run interop/setup"
    packages = next(it for it in Path(adapter).resolve().parents if it.name == "node_modules")
    return next(packages.glob("@anthropic-ai/claude-agent-sdk-linux-*/claude"))
