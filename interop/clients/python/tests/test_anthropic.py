"""The official Anthropic SDK, with its own checking of every reply's shape switched on."""

import anthropic
import pytest
from scripts import DESCRIBE, LONG, PARIS, THINK, TWO_ROUNDS, TWO_TURNS, City, reported_result

THINKING = {"type": "enabled", "budget_tokens": 1024}


@pytest.fixture(scope="session")
def client(url, key):
    return anthropic.Anthropic(
        base_url=url, api_key=key, max_retries=0, _strict_response_validation=True
    )


@pytest.fixture
def ask(backend):
    def request(text, **more):
        messages = [{"role": "user", "content": text}]
        return {"model": backend.name, "max_tokens": 4096, "messages": messages, **more}

    return request


def test_models_lists_the_agent(client, backend):
    assert backend.name in [model.id for model in client.models.list()]


def test_stream_helper_gives_text_thinking_and_usage(client, backend, ask):
    with client.messages.stream(**ask(THINK, thinking=THINKING)) as stream:
        assert "".join(stream.text_stream) == "Hello there"
        reply = stream.get_final_message()
    thought, text = reply.content
    assert (thought.thinking.strip(), text.text) == ("Let me see.", "Hello there")
    assert reply.stop_reason == "end_turn"
    assert reply.usage.input_tokens == backend.input_tokens - backend.cached_tokens
    assert reply.usage.cache_read_input_tokens == backend.cached_tokens
    assert reply.usage.output_tokens == backend.output_tokens


def test_an_echoed_answer_finds_its_session(client, ask):
    request = ask(TWO_TURNS, thinking=THINKING)
    first = client.messages.create(**request)
    request["messages"] += [
        {"role": "assistant", "content": first.content},
        {"role": "user", "content": "On."},
    ]
    assert client.messages.create(**request).content[-1].text == "second"


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_tool_runner_runs_a_tool_loop(client, ask, stream):
    sums = []

    @anthropic.beta_tool(name="Add")
    def add(a: int, b: int) -> str:
        """Add two numbers."""
        sums.append(a + b)
        return str(a + b)

    request = ask(TWO_ROUNDS, tools=[add], stream=stream, max_iterations=3)
    reply = client.beta.messages.tool_runner(**request).until_done()
    assert (sums, reported_result(reply.content[-1].text)) == ([3, 7], "7")


def test_stream_helper_builds_an_object(client, ask):
    with client.messages.stream(**ask(DESCRIBE, output_format=City)) as stream:
        assert stream.get_final_message().parsed_output == PARIS


def test_an_answer_is_cut_at_a_stop_sequence(client, ask):
    reply = client.messages.create(**ask("@@echo one STOP two", stop_sequences=["STOP"]))
    assert reply.content[0].text == "one "
    assert (reply.stop_reason, reply.stop_sequence) == ("stop_sequence", "STOP")


def test_an_answer_is_cut_at_the_token_cap(client, ask):
    reply = client.messages.create(**ask(LONG, max_tokens=16))
    assert reply.stop_reason == "max_tokens"
    assert 0 < len(reply.content[0].text.split()) <= 16


def test_errors_have_the_sdks_types(client, ask):
    with pytest.raises(anthropic.AuthenticationError):
        client.with_options(api_key="wrong").messages.create(**ask("Hi"))
    with pytest.raises(anthropic.NotFoundError, match="nobody"):
        client.messages.create(**ask("Hi", model="nobody"))
    with pytest.raises(anthropic.BadRequestError) as refusal:
        client.messages.create(**ask("Hi", messages=[]))
    assert refusal.value.body["error"]["type"] == "invalid_request_error"
