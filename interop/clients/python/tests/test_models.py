"""The names and the efforts that programs send to real agents, and the list of their models."""

import openai
import pytest

# The scripted agent has no vendor, and only the name of its alias.
VENDOR_NAMES = {
    "scripted": ["scripted"],
    "claude": ["claude-opus-5-5", "claude/claude-opus-5-5", "anthropic/claude-opus-5-5"],
    "codex": ["gpt-5.5", "codex:gpt-5.5", "openai/gpt-5.5"],
}


@pytest.fixture(scope="session")
def client(url, key):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)


def ask(client, model, **more):
    messages = [{"role": "user", "content": "@@echo fine"}]
    reply = client.chat.completions.create(model=model, messages=messages, **more)
    assert reply.choices[0].message.content == "fine"
    return reply.acp_llm


def test_a_vendors_name_goes_to_its_agent(client, backend):
    agent = "custom" if backend.name == "scripted" else backend.name
    assert {ask(client, name)["agent"] for name in VENDOR_NAMES[backend.name]} == {agent}


@pytest.mark.parametrize("effort", ["none", "minimal"])
def test_an_effort_that_the_agent_lacks_takes_the_nearest(client, backend, effort):
    notices = ask(client, backend.name, reasoning_effort=effort)["notices"]
    assert f'{backend.name} has no effort "{effort}", and uses "low"' in notices


def test_an_agents_models_have_context_lengths_and_names_without_a_slash(client, backend):
    models = [model for model in client.models.list() if model.id.startswith(f"{backend.name}/")]
    # The scripted agent is served as an alias, which has no models to choose from.
    assert bool(models) == (backend.name != "scripted")
    assert [model.id for model in models if not getattr(model, "context_length", 0)] == []
    for model in models[-1:]:
        assert ask(client, model.aliases[0])["agent"] == backend.name
