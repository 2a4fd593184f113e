"""What the patches of several agents need."""

import functools
import json
import os
import pathlib
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]

FILES = pathlib.Path(os.environ["ACP_LLM_FILES"])
SETTINGS: dict[str, Any] = json.loads((FILES / "settings.json").read_text("utf-8"))


def around(owner: object, name: str) -> Callable[[Function], None]:
    """Puts a function in the place of another, which it gets as its first argument."""
    original = getattr(owner, name)

    def install(function: Function) -> None:
        setattr(owner, name, functools.wraps(original)(lambda *a, **k: function(original, *a, **k)))

    return install
