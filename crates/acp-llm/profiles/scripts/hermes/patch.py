"""Makes Hermes ask about each call, and say what becomes of its model's."""

import asyncio
import contextlib
import json
import logging
from collections.abc import Coroutine
from typing import Any

import acp
import model_tools
import run_agent
import toolsets
from acp.schema import PermissionOption, SessionMode, ToolCallLocation, ToolCallUpdate
from acp_adapter import edit_approval, server, session, tools
from acp_llm_tools import SETTINGS, Function, around
from agent import title_generator, tool_executor
from agent.subdirectory_hints import SubdirectoryHintTracker
from agent.tool_dispatch_helpers import _extract_file_mutation_targets
from hermes_cli import plugins
from hermes_constants import PARTIAL_STREAM_STUB_ID
from run_agent import AIAgent
from tools import terminal_tool, tool_search
from tools.environments.local import LocalEnvironment
from tools.file_operations import LintResult, ShellFileOperations

KINDS = {
    "terminal": "execute",
    "read_file": "read",
    "search_files": "search",
    "write_file": "edit",
    "patch": "edit",
}
OPTIONS = [PermissionOption(option_id=it, name=it, kind=it) for it in ("allow_once", "reject_once")]


class Turn:
    """A process has one session, and so one turn at a time."""

    client: Any = None
    agent: Any = None
    loop: asyncio.AbstractEventLoop
    session_id: str
    has_failed_call = False


def send(call: Coroutine[Any, Any, Any]) -> Any:
    return asyncio.run_coroutine_threadsafe(call, Turn.loop).result()


def tell(event: str, words: str = "") -> None:
    params = {"sessionId": Turn.session_id, "event": event, "words": words}
    send(Turn.client.ext_notification("acp-llm/event", params))


@around(server.HermesACPAgent, "prompt")
def note_turn(
    prompt: Function, self: Any, /, *arguments: Any, session_id: str, **options: Any
) -> Any:
    Turn.client, Turn.loop, Turn.session_id = self._conn, asyncio.get_running_loop(), session_id
    return prompt(self, *arguments, session_id=session_id, **options)


def is_allowed(call_id: str, name: str, arguments: dict[str, Any]) -> bool:
    paths = _extract_file_mutation_targets(name, arguments) or [arguments.get("path")]
    locations = [ToolCallLocation(path=path) for path in paths if isinstance(path, str)]
    call = tools.build_tool_start(call_id, name, arguments)
    call.kind, call.raw_input, call.locations = KINDS.get(name, "other"), arguments, locations
    call.field_meta = {"toolName": name}
    send(Turn.client.session_update(Turn.session_id, call))
    if name == "todo":
        return True
    subject = ToolCallUpdate(
        tool_call_id=call_id, kind=call.kind, raw_input=arguments, locations=locations
    )
    reply = send(
        Turn.client.request_permission(
            session_id=Turn.session_id, tool_call=subject, options=OPTIONS
        )
    )
    return getattr(reply.outcome, "option_id", None) == "allow_once"


@around(plugins, "resolve_pre_tool_block")
def ask_first(
    ask_plugins: Function, name: str, arguments: dict[str, Any], *others: Any, **options: Any
) -> Any:
    call_id = options.get("tool_call_id") or tools.make_tool_call_id()
    # It would take an exception for a yes.
    with contextlib.suppress(BaseException):
        if is_allowed(call_id, name, arguments or {}):
            return ask_plugins(name, arguments, *others, **options)
        send(
            Turn.client.session_update(
                Turn.session_id, acp.update_tool_call(call_id, status="failed")
            )
        )
    return "Permission refused."


def report_result(call_id: str, name: str, arguments: dict[str, Any], result: Any) -> None:
    update = tools.build_tool_complete(call_id, name, result=str(result), function_args=arguments)
    update.kind = None
    send(Turn.client.session_update(Turn.session_id, update))


@around(AIAgent, "run_conversation")
def report_failure(run: Function, self: Any, *arguments: Any, **options: Any) -> Any:
    if getattr(self, "_delegate_depth", 0):
        return run(self, *arguments, **options)
    Turn.agent, Turn.has_failed_call = self, False
    # Its own reports and questions would only repeat those above.
    self.tool_progress_callback, self.tool_complete_callback = None, report_result
    edit_approval.set_edit_approval_requester(None)
    terminal_tool.set_approval_callback(lambda *_, **__: "once")
    self._api_max_retries, self.tool_delay = min(self._api_max_retries, 2), 0
    self.compression_enabled &= not SETTINGS.get("plain")
    try:
        result = run(self, *arguments, **options)
    except Exception as error:  # noqa: BLE001 - It is reported below.
        result = {"failed": True, "error": repr(error)}
    if not result.get("interrupted") and (result.get("failed") or result.get("partial")):
        if not str(result.get("error")).startswith("content_policy_blocked"):
            tell("failure", str(result.get("error") or result.get("final_response")))
        result["final_response"] = ""
    result["final_response"] = result.get("final_response") or ""
    return result


@around(AIAgent, "_interruptible_streaming_api_call")
def report_ending(call_model: Function, self: Any, *arguments: Any, **options: Any) -> Any:
    if self is not Turn.agent:
        return call_model(self, *arguments, **options)
    if Turn.has_failed_call:
        tell("retry")
    Turn.has_failed_call, self._stream_needs_break = True, False
    reply = call_model(self, *arguments, **options)
    # It would have the model go on, with no sign of where the first part ends.
    if getattr(reply, "id", None) == PARTIAL_STREAM_STUB_ID:
        raise ConnectionError("acp-llm: the stream ended early")
    Turn.has_failed_call = False
    choices = getattr(reply, "choices", None)
    reason = choices[0].finish_reason if choices else getattr(reply, "stop_reason", None)
    if reason in ("length", "max_tokens"):
        tell("length")
        raise InterruptedError
    if reason in ("content_filter", "refusal"):
        tell("content_filter")
    return reply


@around(AIAgent, "_compress_context")
def report_compaction(compress: Function, self: Any, *arguments: Any, **options: Any) -> Any:
    if self is Turn.agent:
        tell("compaction")
    return compress(self, *arguments, **options)


@around(AIAgent, "_build_system_prompt")
def with_callers_prompt(build: Function, self: Any, *arguments: Any, **options: Any) -> str:
    parts = [SETTINGS.get("system") or build(self, *arguments, **options), SETTINGS.get("addition")]
    return "\n\n".join(filter(None, parts))


def as_it_was_given(_: Any, content: Any, tool_name: str, **__: Any) -> Any:
    """It puts the text of an MCP tool's result into JSON."""
    is_text = tool_name.startswith("mcp__caller__") and str(content).startswith('{"result": "')
    return json.JSONDecoder().raw_decode(content)[0]["result"] if is_text else content


@around(model_tools, "coerce_tool_args")
def keep_callers_arguments(convert: Function, name: str, arguments: Any) -> Any:
    return arguments if name.startswith("mcp__caller__") else convert(name, arguments)


@around(LocalEnvironment, "_update_cwd")
def stay_in_the_workspace(update: Function, self: Any, result: Any) -> None:
    """The next call's paths are judged from there."""
    before = self.cwd
    update(self, result)
    self.cwd = before


def switch_off(owner: object, name: str) -> None:
    around(owner, name)(lambda *_, **__: None)


# These call the model when nobody has asked.
switch_off(title_generator, "maybe_auto_title")
switch_off(AIAgent, "_spawn_background_review")
if not SETTINGS.get("named"):
    switch_off(session.SessionManager, "_get_db")
    switch_off(AIAgent, "_dump_api_request_debug")
    logging.disable()
# It would follow a link out of the project, so acp-llm sends the rule files instead.
if SETTINGS.get("untrusted"):
    switch_off(run_agent, "build_context_files_prompt")
    switch_off(SubdirectoryHintTracker, "check_tool_call")
    # After an edit it would run the project's linter and language server.
    around(ShellFileOperations, "_check_lint")(lambda *_, **__: LintResult(skipped=True))
    switch_off(ShellFileOperations, "_lsp_local_only")
if "tools" in SETTINGS:
    toolsets.TOOLSETS["hermes-acp"].update(tools=SETTINGS["tools"], includes=[])
# It would swap an image for another model's description, and a long result for a file's name.
around(AIAgent, "_model_supports_vision")(lambda *_: True)
if SETTINGS.get("has_tools"):
    around(tool_executor, "maybe_persist_tool_result")(as_it_was_given)
    switch_off(tool_executor, "enforce_turn_budget")
# It would hide many MCP tools behind a search.
around(tool_search, "should_activate")(lambda *_, **__: False)


@around(server.HermesACPAgent, "_session_modes")
def only_our_mode(list_modes: Function, self: Any, state: Any) -> Any:
    modes = list_modes(self, state)
    modes.available_modes, modes.current_mode_id = (
        [SessionMode(id="acp-llm", name="acp-llm")],
        "acp-llm",
    )
    return modes
