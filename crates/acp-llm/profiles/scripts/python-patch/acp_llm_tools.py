import functools
import json
import os
import pathlib

FILES = pathlib.Path(os.environ["ACP_LLM_FILES"])
SETTINGS = json.loads((FILES / "settings.json").read_text("utf-8"))


def around(owner, name):
    """Puts a function in the place of another, which it gets as its first argument."""
    original = getattr(owner, name)

    def install(function):
        setattr(owner, name, functools.wraps(original)(lambda *a, **k: function(original, *a, **k)))

    return install
