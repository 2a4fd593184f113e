"""The official OpenAI SDK, with its own checking of every reply's shape switched on."""

import openai
import pytest
from scripts import DESCRIBE, LONG, PARIS, THINK, TWO_ROUNDS, TWO_TURNS, Add, City, reported_result

from backends import READ_NOTES


@pytest.fixture(scope="session")
def client(url, key):
    return openai.OpenAI(
        base_url=f"{url}/v1", api_key=key, max_retries=0, _strict_response_validation=True
    )


def user(text):
    return [{"role": "user", "content": text}]


def streamed_chat(client, **request):
    with client.chat.completions.stream(**request) as stream:
        return list(stream), stream.get_final_completion()


def streamed_response(client, **request):
    with client.responses.stream(**request) as stream:
        return list(stream), stream.get_final_response()


def test_models_lists_the_agent(client, backend):
    assert backend.name in [model.id for model in client.models.list()]


def test_chat_gives_text_reasoning_and_usage(client, backend):
    reply = client.chat.completions.create(model=backend.name, messages=user(THINK))
    (choice,) = reply.choices
    assert (choice.message.content, choice.finish_reason) == ("Hello there", "stop")
    assert choice.message.reasoning_content.strip() == "Let me see."
    assert reply.usage.prompt_tokens == backend.input_tokens
    assert reply.usage.prompt_tokens_details.cached_tokens == backend.cached_tokens
    assert reply.usage.completion_tokens == backend.output_tokens


def test_chat_stream_helper_builds_an_object(client, backend):
    events, reply = streamed_chat(
        client,
        model=backend.name,
        messages=user(DESCRIBE),
        response_format=City,
        stream_options={"include_usage": True},
    )
    assert [event.parsed for event in events if event.type == "content.done"] == [PARIS]
    assert reply.usage.prompt_tokens == backend.input_tokens


def test_chat_stream_helper_runs_a_tool_loop(client, backend):
    messages, tools, sums = user(TWO_ROUNDS), [openai.pydantic_function_tool(Add)], []
    for _ in range(3):
        _, reply = streamed_chat(client, model=backend.name, messages=messages, tools=tools)
        messages.append(reply.choices[0].message)
        for call in reply.choices[0].message.tool_calls or []:
            sums.append(call.function.parsed_arguments.a + call.function.parsed_arguments.b)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(sums[-1])})
    assert (sums, reported_result(messages[-1].content)) == ([3, 7], "7")


def test_chat_is_cut_at_the_token_cap(client, backend):
    reply = client.chat.completions.create(
        model=backend.name, messages=user(LONG), max_completion_tokens=16
    )
    assert reply.choices[0].finish_reason == "length"
    assert 0 < len(reply.choices[0].message.content.split()) <= 16


def test_responses_stream_helper_gives_text_reasoning_and_usage(client, backend):
    events, reply = streamed_response(client, model=backend.name, input=THINK)
    deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert "".join(deltas) == reply.output_text == "Hello there"
    assert [item.type for item in reply.output] == ["reasoning", "message"]
    assert reply.output[0].summary[0].text.strip() == "Let me see."
    assert reply.usage.input_tokens == backend.input_tokens
    assert reply.usage.input_tokens_details.cached_tokens == backend.cached_tokens


def test_responses_stream_helper_runs_a_tool_loop(client, backend):
    request, sums = {"input": TWO_ROUNDS}, []
    tools = [openai.pydantic_function_tool(Add)]
    for _ in range(3):
        _, reply = streamed_response(client, model=backend.name, tools=tools, **request)
        request = {"previous_response_id": reply.id, "input": []}
        for call in (item for item in reply.output if item.type == "function_call"):
            sums.append(call.parsed_arguments.a + call.parsed_arguments.b)
            request["input"].append(
                {"type": "function_call_output", "call_id": call.call_id, "output": str(sums[-1])}
            )
    assert (sums, reported_result(reply.output_text)) == ([3, 7], "7")


def test_a_stored_response_is_continued_fetched_and_deleted(client, backend):
    first = client.responses.create(model=backend.name, input=TWO_TURNS)
    second = client.responses.create(model=backend.name, input="On.", previous_response_id=first.id)
    assert second.output_text == "second"
    assert client.responses.retrieve(first.id).output_text == "first"
    client.responses.delete(first.id)
    with pytest.raises(openai.NotFoundError):
        client.responses.retrieve(first.id)


def test_the_input_of_a_response_is_counted_and_listed(client, backend):
    tools = [{"type": "function", "name": "Add", "parameters": {}}]
    count = client.responses.input_tokens.count(model=backend.name, input="x" * 400)
    assert count.input_tokens == 100
    first = client.responses.create(model=backend.name, input=TWO_ROUNDS, tools=tools)
    result = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "3"}
    second = client.responses.create(
        model=backend.name, input=[result], tools=tools, previous_response_id=first.id
    )
    # The SDK turns the pages.
    items = list(client.responses.input_items.list(second.id, order="asc", limit=2))
    assert [item.type for item in items] == ["message", "function_call", "function_call_output"]
    assert (items[0].content[0].text, items[2].output) == (TWO_ROUNDS, "3")


def test_each_reply_of_a_tool_loop_counts_its_own_context(client, backend):
    script = '@@tool Add {"a": 1, "b": 2}' + '\n@@then Add {"a": 3, "b": 4}' * 3
    messages, tools, inputs = user(script), [openai.pydantic_function_tool(Add)], []
    for _ in range(5):
        reply = client.chat.completions.create(model=backend.name, messages=messages, tools=tools)
        assert reply.usage.estimated
        text = reply.choices[0].message.content or ""
        assert 0 <= reply.usage.completion_tokens - len(text) / 4 < 10
        # The agent's reading, on which the input rests, is of one call and no sum.
        assert getattr(reply.usage, "context_used", 0) < 2 * backend.input_tokens
        inputs.append(reply.usage.prompt_tokens)
        messages.append(reply.choices[0].message)
        for call in reply.choices[0].message.tool_calls or []:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "x " * 4000})
    assert [round(tokens / 2000) for tokens in inputs] == [0, 1, 2, 3, 4]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_legacy_completions_give_text_and_usage(client, backend):
    ask = {"model": backend.name, "prompt": "@@echo one STOP two", "stop": "STOP"}
    reply = client.completions.create(**ask)
    assert (reply.choices[0].text, reply.usage.completion_tokens) == ("one ", 1)
    # The SDK's own type has no place for the null finish_reason that OpenAI streams too.
    lenient = openai.OpenAI(base_url=client.base_url, api_key=client.api_key, max_retries=0)
    chunks = lenient.completions.create(**ask, stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == "one "


def test_an_answer_that_fails_validation_is_not_asked_for_again(client, backend):
    with pytest.raises(openai.BadRequestError) as failure:
        client.with_options(max_retries=2).chat.completions.create(
            model=backend.name, messages=user("Hi"), response_format={"type": "json_object"}
        )
    assert failure.value.code == "invalid_output"
    assert failure.value.request.headers["x-stainless-retry-count"] == "0"


def test_responses_shows_activity_as_an_mcp_call(client, backend):
    _, reply = streamed_response(client, model=backend.in_workspace, input=READ_NOTES)
    (call,) = [item for item in reply.output if item.type.endswith("_call")]
    assert (call.type, call.status) == ("mcp_call", "completed")
    assert "hello" in call.output


def test_errors_have_the_sdks_types(client, backend):
    ask = {"model": backend.name, "messages": user("Hi")}
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").chat.completions.create(**ask)
    with pytest.raises(openai.NotFoundError, match="nobody"):
        client.chat.completions.create(**{**ask, "model": "nobody"})
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(**ask, n=2)
    assert refusal.value.param == "n"
