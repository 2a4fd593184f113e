"""Streams as programs read them without an SDK, and as real Claude writes a call's arguments."""

import json

import httpx
import pytest
import requests

TOOLS = [{"name": "Add", "input_schema": {"type": "object"}}]
# By path: where an event has more text, and more of a call's arguments.
APIS = {
    "chat/completions": (
        ("choices", 0, "delta", "content"),
        ("choices", 0, "delta", "tool_calls", 0, "function", "arguments"),
    ),
    "responses": (("delta",), ("delta",)),
    "messages": (("delta", "text"), ("delta", "partial_json")),
}


def by_httpx(url, **request):
    with httpx.stream("POST", url, timeout=180, **request) as reply:
        yield from reply.iter_lines()


def by_requests(url, **request):
    with requests.post(url, stream=True, timeout=180, **request) as reply:
        yield from reply.iter_lines(decode_unicode=True)


@pytest.fixture
def pieces(url, key):
    def read(lines_of, path, place, model, prompt, **more):
        body = {"model": model, "messages": [{"role": "user", "content": prompt}], "stream": True}
        for line in lines_of(f"{url}/v1/{path}", json=body | more, headers={"x-api-key": key}):
            if not line.startswith("data: {"):
                continue
            value = json.loads(line.removeprefix("data: "))
            for step in place:
                value = value and (value[step] if step == 0 else value.get(step))
            if value:
                yield value

    return read


@pytest.mark.parametrize("lines_of", [by_httpx, by_requests])
@pytest.mark.parametrize("path", APIS)
def test_a_reader_of_lines_gets_any_text(pieces, backend, path, lines_of):
    text = "a\u2028b\u2029c\x85d é 😀"
    prompt = f"@@echo {json.dumps(text)}"
    assert "".join(pieces(lines_of, path, APIS[path][0], backend.name, prompt)) == text


@pytest.mark.parametrize("path", APIS)
def test_arguments_come_while_the_model_writes_them_where_the_agent_shows_that(
    pieces, backend, path
):
    whole = '{"a":1,"b":2}'
    # The model never ends half a call, so only a piece can have brought it.
    prompt = f"@@half-tool Add {whole}\n@@sleep 600000"
    if not backend.shows_arguments:
        prompt = f"@@tool Add {whole}"
    first = next(pieces(by_httpx, path, APIS[path][1], backend.name, prompt, tools=TOOLS))
    assert first == (whole[: len(whole) // 2] if backend.shows_arguments else whole)
