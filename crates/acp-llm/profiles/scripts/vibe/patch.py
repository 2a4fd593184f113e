"""Makes Vibe ask about each call, and keeps its own tools and prompt from a plain model."""

import dataclasses
import os
from typing import Any

from acp_llm_tools import SETTINGS, Function, around
from mistralai_vibe_local_harness import protocol
from mistralai_vibe_local_harness.vibe import _completion, _host, _local_actions
from vibe.acp.agent import VibeAcpAgent
from vibe.app_server import _runtime, _workspace
from vibe.app_server._unified_permissions import UnifiedPermissionResolver
from vibe.core.agents import models
from vibe.core.config import ModelConfig

OWN_TOOLS = [
    "search_tool_functions",
    "run_typescript",
    "wait",
    "read_file",
    "write_file",
    "edit",
    "bash",
    "skill",
    "todo",
    "unified_harness_scratchpad",
    "cron",
]
HARMLESS = ("vibe.todo", "skill.read")


@around(UnifiedPermissionResolver, "resolve")
async def ask_every_time(resolve: Function, self: Any, tool: str, arguments: dict[str, Any]) -> Any:
    outcome = await resolve(self, tool, arguments)
    asks = outcome.decision == "allow" and tool not in HARMLESS
    return dataclasses.replace(outcome, decision="ask") if asks else outcome


@around(_host, "_integration_tool_groups")
def offer_by_name(list_groups: Function, *arguments: Any, **options: Any) -> Any:
    groups = list_groups(*arguments, **options)
    for group in groups:
        for tool in group.tools if group.name == "mcp_caller" or "tools" in SETTINGS else []:
            tool.exposure = "direct" if group.name.startswith("mcp_") else tool.exposure
    return groups


# It would put the file in the prompt for each "@path".
@around(_workspace, "build_path_prompt_payload")
def ignore_mentions(find_mentions: Function, message: str, **options: Any) -> Any:
    return find_mentions("", **options)


BEGIN, END = "<acp-llm-system>", "</acp-llm-system>"


@around(_runtime, "_build_unified_system_instructions")
def with_callers_prompt(build: Function, *arguments: Any, **options: Any) -> str:
    if SETTINGS.get("plain"):
        return f"{BEGIN}{SETTINGS['system']}{END}"
    options["base"] = SETTINGS.get("system") or options.get("base")
    return "\n\n".join(filter(None, [build(*arguments, **options), SETTINGS.get("addition")]))


@around(_local_actions, "execute_completion")
def leave_out_its_own(
    call_model: Function,
    action: Any,
    messages: list[Any],
    tools: list[Any],
    *arguments: Any,
    **options: Any,
) -> Any:
    if "tools" in SETTINGS:
        tools = [it for it in tools if it.name in SETTINGS["tools"] or it.name not in OWN_TOOLS]
    if SETTINGS.get("plain") and action.purpose == "agent":
        text = "".join(block.text for block in messages[0].content)
        prompt = protocol.RustTextContentBlock(
            text=text[text.index(BEGIN) + len(BEGIN) : text.rindex(END)]
        )
        messages = [protocol.RustSystemMessage(content=[prompt]), *messages[1:]]
    return call_model(action, messages, tools, *arguments, **options)


spent_before: dict[str, dict[str, int]] = {}


# The counts of a session that is loaded include its earlier turns.
@around(VibeAcpAgent, "load_session")
async def note_earlier_usage(
    load: Function, self: Any, *arguments: Any, session_id: str, **options: Any
) -> Any:
    reply = await load(self, *arguments, session_id=session_id, **options)
    spent_before.pop(session_id, None)
    spent_before[session_id] = self._usage(self.sessions[session_id]).model_dump(exclude_none=True)
    return reply


@around(VibeAcpAgent, "_usage")
def without_earlier_usage(count: Function, self: Any, session: Any) -> Any:
    usage, before = count(self, session), spent_before.get(session.id, {})
    return usage.model_copy(update={key: getattr(usage, key) - it for key, it in before.items()})


async def fail_if_filtered(call_model: Function, *arguments: Any, **options: Any) -> Any:
    result = await call_model(*arguments, **options)
    if result.finish_reason == "content_filter":
        raise RuntimeError("acp-llm: content_filter")
    return result


# It would end the turn as if the answer were whole.
around(_completion, "execute_generic_completion")(fail_if_filtered)
around(_completion, "execute_mistral_completion")(fail_if_filtered)
# It would swap an image for a remark, unless the model is declared to see. Let its provider decide.
ModelConfig.supports_images = property(lambda _: True, lambda *_: None)
# It would swap a long result for a file's name.
if SETTINGS.get("has_tools"):
    around(protocol, "RustFilesystemLargeOutputPolicy")(
        lambda *_, **__: protocol.RustDisabledLargeOutputPolicy()
    )

models.BUILTIN_AGENTS["acp-llm"] = dataclasses.replace(
    models.ASK, name="acp-llm", display_name="acp-llm"
)
os.environ["VIBE_DEFAULT_AGENT"] = "acp-llm"
