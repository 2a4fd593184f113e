"""Writes a wheel that holds only the acp-llm command: pack.py BINARY DIR PLATFORM_TAG..."""

from __future__ import annotations

import base64
import hashlib
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

METADATA = """\
Metadata-Version: 2.4
Name: acp-llm
Version: {version}
Summary: The acp-llm command: any ACP coding agent as a language model
License-Expression: MIT
License-File: LICENSE
"""


def version_of(binary: Path) -> str:
    """The wheel's form of the binary's version, in which 1.0.0-rc.1 is 1.0.0rc.1."""
    printed = subprocess.check_output([binary.resolve(), "--version"], text=True)
    return printed.split()[-1].replace("-", "")


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
    return f"{name},sha256={digest.decode()},{len(content)}\n"


def pack(binary: Path, folder: Path, platforms: list[str]) -> Path:
    version = version_of(binary)
    stem = f"acp_llm-{version}"
    command, info = f"{stem}.data/scripts/{binary.name}", f"{stem}.dist-info"
    description = "Wheel-Version: 1.0\nGenerator: acp-llm\nRoot-Is-Purelib: false\n"
    description += "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    files = {
        command: binary.read_bytes(),
        f"{info}/METADATA": METADATA.format(version=version).encode(),
        f"{info}/WHEEL": description.encode(),
        f"{info}/licenses/LICENSE": (Path(__file__).resolve().parents[2] / "LICENSE").read_bytes(),
    }
    record = "".join(record_line(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    path = folder / f"{stem}-py3-none-{'.'.join(sorted(platforms))}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            # An entry's time is fixed, so that the same binary gives the same wheel.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if name == command else 0o644)) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    print(pack(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]).name)
