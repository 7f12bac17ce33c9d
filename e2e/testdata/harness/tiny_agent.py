"""The least that a harness can be: a loop over chat completions, with one tool.

It keeps its conversation in HARNESS_HOME, and goes on with that if it is given an argument.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

saved = Path(os.environ["HARNESS_HOME"], "messages.json")
messages = json.loads(saved.read_text()) if sys.argv[1:] else [{"role": "system", "content": "You are tiny."}]
messages.append({"role": "user", "content": Path(os.environ["PROMPT_FILE"]).read_text()})
tools = [{"type": "function", "function": {"name": "terminal", "parameters": {"type": "object"}}}]
while True:
    saved.write_text(json.dumps(messages))
    body = json.dumps({"model": "its-own-choice", "messages": messages, "tools": tools}).encode()
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    with urlopen(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)) as response:
        reply = json.load(response)["choices"][0]["message"]
    messages.append(reply)
    for call in reply.get("tool_calls", []):
        command = json.loads(call["function"]["arguments"])["command"]
        ran = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": ran.stdout.decode()})
    if "tool_calls" not in reply:
        saved.write_text(json.dumps(messages))
        print(reply["content"])
        break
