"""Stands in for a program under `acp-llm run`, and records what that program sends to the gateway.

Usage: tap.py RECORD PROGRAM ARGS. It puts a relay's address wherever the gateway's was.
"""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import BinaryIO
from urllib.parse import urlsplit


def copy(source: socket.socket, sink: socket.socket, record: BinaryIO | None) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            if record:
                record.write(data)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def relay(listener: socket.socket, port: int, record: BinaryIO) -> None:
    while True:
        program, _ = listener.accept()
        gateway = socket.create_connection(("127.0.0.1", port))
        Thread(target=copy, args=(program, gateway, record), daemon=True).start()
        Thread(target=copy, args=(gateway, program, None), daemon=True).start()


def main(record: str, *command: str) -> int:
    gateway = urlsplit(os.environ["OPENAI_BASE_URL"])
    listener = socket.create_server(("127.0.0.1", 0))

    def redirected(text: str) -> str:
        return text.replace(gateway.netloc, f"127.0.0.1:{listener.getsockname()[1]}")

    for file in Path(os.environ["AIDER_ENV_FILE"]).parent.iterdir():
        file.write_text(redirected(file.read_text()))
    variables = {name: redirected(value) for name, value in os.environ.items()}
    with open(record, "ab", buffering=0) as sent:
        Thread(target=relay, args=(listener, gateway.port, sent), daemon=True).start()
        return subprocess.call([redirected(word) for word in command], env=variables)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
