"""`llm` and the Python libraries each answer a customer's questions about a shop's stock."""

import re
from contextlib import closing

import pytest
from shop import ITEMS, count

import shares
from elsewhere import Elsewhere
from scripts import call, say
from user import SUITE, User

QUESTIONS = {f"How many {item} are there?": item for item in ITEMS}
AMOUNTS = {item: int(count(item).split()[0]) for item in ITEMS}
TWICE = [*QUESTIONS, *QUESTIONS]


def looking_up() -> dict[str, str]:
    return {question: call("count", item=item) for question, item in QUESTIONS.items()}


def test_llm_chat(user: User) -> None:
    user.start_model(looking_up())
    tools = ["--functions", str(SUITE / "jobs/shop.py")]
    said = user.run("llm", "chat", *tools, typed="\n".join([*QUESTIONS, "exit\n"]))
    assert all(count(item) in said for item in ITEMS)
    shares.check("`llm`", user)
    assert count(ITEMS[0]) in user.run("llm", "--no-stream", *tools, TWICE[0])


def test_smolagents_code_agent(user: User) -> None:
    """Each step's output leads to the next step. The model writes on past the stop sequence."""
    items = ITEMS * 2
    steps = [f"print(count('{item}'), 'at step', {at}, '.')" for at, item in enumerate(items)]
    cues = ["Take stock.", *(f"at step {at} ." for at in range(len(items)))]
    answers = (
        say(f"Thought: Go on.\n<code>\n{code}\n</code>\nObservation: made up")
        for code in [*steps, "final_answer(count('eggs'))"]
    )
    user.start_model(dict(zip(cues, answers, strict=True)))
    assert f"ANSWER {count('eggs')}" in user.run_job("on_smolagents.py", "code", cues[0])
    shares.check("smolagents, `CodeAgent`", user)


def test_smolagents_tool_calling_agent(user: User) -> None:
    items = [*ITEMS, *(item.upper() for item in ITEMS)]
    cues = ["Take stock.", *map(count, items)]
    calls = [*(call("count", item=item) for item in items), call("final_answer", answer="counted")]
    user.start_model(dict(reversed(list(zip(cues, calls, strict=True)))))
    assert "ANSWER counted" in user.run_job("on_smolagents.py", "tools", cues[0])
    # It writes each call back as text, and each result as a user's message.
    shares.check("smolagents, `ToolCallingAgent`", user)


@pytest.mark.parametrize(
    ("vendor", "model"),
    [("OpenAI", "openai:gpt-5.5"), ("Anthropic", "anthropic:claude-sonnet-4-5")],
)
def test_pydantic_ai(user: User, vendor: str, model: str) -> None:
    scripts = looking_up()
    for question, item in QUESTIONS.items():
        scripts[question] += call("final_result", item=item, amount=AMOUNTS[item])
    user.start_model(scripts)
    said = user.run_job("on_pydantic_ai.py", model, *QUESTIONS)
    assert said.splitlines() == [f"{amount} {item}" for item, amount in AMOUNTS.items()]
    shares.check(f"Pydantic AI, {vendor} model", user)


def test_openai_agents(user: User) -> None:
    """It sends no trace. The agent has another proxy, as Codex makes requests of its own."""
    with closing(Elsewhere()) as proxy:
        user.start_model(looking_up(), HTTP_PROXY=proxy.url, HTTPS_PROXY=proxy.url)
        said = user.run_job("on_openai_agents.py", *QUESTIONS)
    assert re.findall(r"\d+ \w+ in stock", said) == [count(item) for item in ITEMS]
    shares.check("OpenAI Agents SDK", user)
    assert user.elsewhere.requests == []


def test_dspy(user: User) -> None:
    fields = "<plan>\nI count them.\n</plan>\n\n<amount>\n{}\n</amount>"
    user.start_model({ask: say(fields.format(AMOUNTS[item])) for ask, item in QUESTIONS.items()})
    said = user.run_job("on_dspy.py", *TWICE)
    assert said.split() == [str(AMOUNTS[QUESTIONS[question]]) for question in TWICE]
    shares.check("DSPy", user)


def test_instructor(user: User) -> None:
    """Each first answer fails the validator, so Instructor asks again."""
    user.start_model(
        {
            question: call("Stock", item=item) + call("Stock", item=item.upper())
            for question, item in QUESTIONS.items()
        }
    )
    said = user.run_job("on_instructor.py", *TWICE)
    assert said.split() == [QUESTIONS[question].upper() for question in TWICE]
    shares.check("Instructor", user)
