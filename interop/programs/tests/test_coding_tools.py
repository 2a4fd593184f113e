"""Each tool repairs six modules, over more than one prompt, and the project's check then passes."""

import json
import sys
from collections.abc import Callable

import shares
from scripts import call, say
from user import User

MODULES = [f"part{number}.py" for number in range(6)]
WRONG, RIGHT = "return a - b", "return a + b"
FIRST, SECOND = "Repair the first three parts.", "Now repair the others."
# By its path, as a login shell resets PATH.
CHECK = f"{sys.executable} -B check.py"
PASSED = "all parts add"


def write_project(user: User) -> None:
    for name in MODULES:
        user.write(name, f"def add(a, b):\n    {WRONG}\n")
    names = ", ".join(name.removesuffix(".py") for name in MODULES)
    check = f"import {names}\nassert all(it.add(2, 3) == 5 for it in [{names}])\nprint({PASSED!r})"
    user.write("check.py", check)
    user.shell("git add . && git commit -qm 'Add the parts'")


def begin_job(user: User, repair: Callable[[str], str], check: str) -> None:
    """`repair` gives the calls that read and edit a file, and `check` is the one that checks."""
    write_project(user)
    steps = [say(f"Next is {name}.") + repair(str(user.project / name)) for name in MODULES]
    user.start_model({SECOND: "".join(steps[3:]) + check, FIRST: "".join(steps[:3])})


def test_codex(user: User) -> None:
    def shell(line: str) -> str:
        return call(
            "exec", input=f"text((await tools.exec_command({json.dumps({'cmd': line})})).output)"
        )

    def repair(path: str) -> str:
        change = f"*** Update File: {path}\n@@\n-    {WRONG}\n+    {RIGHT}"
        patch = json.dumps(f"*** Begin Patch\n{change}\n*** End Patch")
        return shell(f"cat {path}") + call("exec", input=f"text(await tools.apply_patch({patch}))")

    begin_job(user, repair, shell(CHECK))
    codex = ["codex", "exec", "--sandbox", "workspace-write"]
    user.run(*codex, FIRST)
    assert PASSED in user.run(*codex, "resume", "--last", SECOND)
    shares.check("Codex CLI", user)


def test_claude_code(user: User) -> None:
    def repair(path: str) -> str:
        edit = call("Edit", file_path=path, old_string=WRONG, new_string=RIGHT)
        return call("Read", file_path=path) + edit

    # Claude Code drops the "cd" from this call when it sends the history back.
    status = call("Bash", command=f"cd {user.project} && git status")
    begin_job(user, repair, status + call("Bash", command=CHECK))
    claude = ["claude", "--allowedTools=Edit,Bash", "-p"]
    user.run(*claude, FIRST)
    assert PASSED in user.run(*claude, "--continue", SECOND)
    shares.check("Claude Code", user)


def test_opencode(user: User) -> None:
    def repair(path: str) -> str:
        edit = call("edit", filePath=path, oldString=WRONG, newString=RIGHT)
        return call("read", filePath=path) + edit

    begin_job(user, repair, call("bash", command=CHECK, description="Check the parts"))
    user.run("opencode", "run", FIRST)
    assert PASSED in user.run("opencode", "run", "--continue", SECOND)
    shares.check("OpenCode", user)


def test_pi(user: User) -> None:
    def repair(path: str) -> str:
        edit = call("edit", path=path, edits=[{"oldText": WRONG, "newText": RIGHT}])
        return call("read", path=path) + edit

    begin_job(user, repair, call("bash", command=CHECK))
    assert PASSED in user.run("pi", "-p", FIRST, SECOND)
    shares.check("Pi", user)


def test_aider_editing(user: User) -> None:
    """Each part is discussed and then repaired, and aider commits each repair."""
    write_project(user)
    prompts = {}
    for name in MODULES:
        edit = f"<<<<<<< SEARCH\n    {WRONG}\n=======\n    {RIGHT}\n>>>>>>> REPLACE"
        prompts[f"What is wrong in {name}?"] = say(f"{name} subtracts.")
        prompts[f"Repair {name}."] = say(f"{name}\n```python\n{edit}\n```\n")
    user.start_model({"# Diffs:": say("fix: Add in place of subtracting"), **prompts})
    user.run("aider", "--yes-always", *MODULES, typed="\n".join(prompts) + "\n")
    assert PASSED in user.shell(CHECK)
    assert user.shell("git log --oneline").count("fix: Add") == len(MODULES)
    # Its first request has made-up turns, and after each edit it moves the files within its history.
    shares.check("aider, editing", user, at_least=0.5)


def test_aider_discussing(user: User) -> None:
    write_project(user)
    answers = {
        f"{question} {name}?": f"{name} {answer}."
        for name in MODULES
        for question, answer in [("What is wrong in", "subtracts"), ("Who uses", "is in the check")]
    }
    user.start_model({question: say(answer) for question, answer in answers.items()})
    said = user.run("aider", "--yes-always", *MODULES, typed="\n".join(answers) + "\n")
    assert all(answer in said for answer in answers.values())
    shares.check("aider, discussing", user)
