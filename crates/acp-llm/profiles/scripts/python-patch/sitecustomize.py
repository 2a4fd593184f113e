"""Loads the profile's patch just before the agent begins to serve."""

import importlib.util
import os

if importlib.util.find_spec("acp"):
    import acp

    # The commands that the agent runs get the user's own value.
    os.environ["PYTHONPATH"] = os.environ.pop("ACP_LLM_PYTHONPATH")
    serve = acp.run_agent

    async def run_agent(*arguments: object, **options: object) -> None:
        importlib.import_module("acp_llm_patch")

        await serve(*arguments, **options)

    acp.run_agent = run_agent
