"""Runs inside the sandbox: starts the gateway, then each language's test runner."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import backends
import gateway


@dataclass(frozen=True)
class Runner:
    command: list[str]
    summary: str
    """Matches the lines that are kept for the end of the output."""


# By the folder in which each runs.
RUNNERS = {
    "eino": Runner(["go", "test", "-count=1", "-timeout=30m", "-v"], r"(ok|FAIL)\s+\S"),
    "ai-sdk": Runner(
        ["node", "--experimental-strip-types", "--test", "--test-reporter=spec"],
        r"\S (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) [\d.]+$",
    ),
    "python": Runner([sys.executable, "-m", "pytest"], r"=+ .* in [\d.]+s.* =+$"),
}


def main(arguments: list[str]) -> int:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    words, passed_on = arguments[:end], arguments[end + 1 :]
    known = [*RUNNERS, *(backend.name for backend in backends.ALL)]
    if not set(words) <= set(known):
        print(f"usage: interop/run clients [{'|'.join(known)}]... [-- FLAG...]", file=sys.stderr)
        return 2
    if "ACP_LLM_SANDBOX" not in os.environ:
        print("this starts real agents: run it with interop/run clients", file=sys.stderr)
        return 2

    scratch = Path(tempfile.mkdtemp())
    served = [backend for backend in backends.ALL if backend.name in words] or backends.ALL
    os.environ |= gateway.start(served, scratch)
    os.environ["PATH"] = f"{os.environ['GOROOT']}/bin:{os.environ['PATH']}"
    summary: list[str] = []
    folders = [folder for folder in RUNNERS if folder in words] or list(RUNNERS)
    failed = [folder for folder in folders if not passes(folder, passed_on, summary)]
    if failed:
        lines = gateway.log_file(scratch).read_text().splitlines()
        print("The gateway's log ends:", *lines[-20:], f"failed: {' '.join(failed)}", sep="\n")
    print(*summary, sep="", end="")
    return 1 if failed else 0


def passes(folder: str, flags: list[str], summary: list[str]) -> bool:
    runner = RUNNERS[folder]
    with subprocess.Popen(
        [*runner.command, *flags], cwd=gateway.SUITE / folder, stdout=subprocess.PIPE, text=True
    ) as process:
        for line in process.stdout or []:
            if re.match(runner.summary, line):
                summary.append(line)
            else:
                print(line, end="", flush=True)
    return process.returncode == 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
