"""A harness that calls the model directly and through the relay in turn, and prints how long each call took."""

import json
import os
import socket
import sys
import time
from http.client import HTTPConnection
from pathlib import Path

direct = HTTPConnection("localhost")
direct.sock = socket.socket(socket.AF_UNIX)
direct.sock.connect(sys.argv[1])
relayed = HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
messages: list[dict[str, object]] = [{"role": "user", "content": "Go."}]
times: dict[str, list[int]] = {"DirectFirst": [], "DirectWhole": [], "RelayedFirst": [], "RelayedWhole": []}

for step in range(int(sys.argv[2])):
    result = os.urandom(2000).hex(" ", 4)
    call = {"id": "call_1", "type": "function", "function": {"name": "write", "arguments": "{}"}}
    messages += [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": result},
    ]
    body = json.dumps({"stream": True, "messages": messages}).encode()
    # The file gives each checkpoint something to store.
    Path(f"file-{step}").write_text(result)
    for way, connection in ("Direct", direct), ("Relayed", relayed):
        began = time.monotonic_ns()
        connection.request("POST", "/v1/chat/completions", body, headers)
        response = connection.getresponse()
        response.readline()
        times[way + "First"].append(time.monotonic_ns() - began)
        assert response.read().endswith(b"[DONE]\n\n")
        times[way + "Whole"].append(time.monotonic_ns() - began)
print(json.dumps(times))
