"""Leads most of Schemathesis's requests to things that exist, and records what each operation answered."""

import base64
import json
import os
import random
import re
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import schemathesis

# The ids and names of what the test has stored, by the segment that comes before them in a path.
STORED: dict[str, list[str]] = json.loads(os.environ["FUZZ_STORED"])
SKILL = base64.b64encode(b"---\nname: other\ndescription: Waves.\n---\nWave.\n").decode()
# A body whose every field is random is refused for the first that is wrong, and tests no other. These are accepted.
# NUMBER stands for eight random digits.
VALID: dict[str, dict[str, object]] = {
    "POST /v1/runs": {"prompt": "work"},
    "POST /v1/runs/{id}/answer": {"text": "because"},
    "POST /v1/runs/{id}/send": {"text": "go on"},
    "POST /v1/runs/cancel": {"search": "work"},
    "POST /v1/runs/retry": {"search": "work"},
    "POST /v1/cron": {"schedule": "every 1h", "prompt": "work"},
    "POST /v1/cards": {"title": "A card"},
    "POST /v1/swarms": {
        "goal": "work",
        "workers": [{"profile": "writer", "title": "A part"}],
        "verifier": "writer",
        "synthesizer": "writer",
    },
    "POST /v1/profiles": {"name": "newNUMBER"},
    "POST /v1/tokens": {"name": "newNUMBER", "role": "viewer"},
    "POST /v1/webhooks": {"name": "newNUMBER", "prompt": "work"},
    "POST /v1/apply": {"content": "profiles: [{name: newNUMBER}]"},
    "POST /v1/profiles/{name}/skills": {
        "skills": [{"files": {"SKILL.md": {"content_base64": SKILL}}}],
        "replace": True,
    },
    "POST /v1/import/profiles": {"profile": {"name": "newNUMBER"}},
    "POST /v1/import/cron": {"id": "0000NUMBER", "schedule": "every 1h", "prompt": "work"},
    "POST /v1/import/cards": {
        "card": {
            "id": "t_NUMBER",
            "title": "Old",
            "status": "triage",
            "assignee": "writer",
            "workspace": {"kind": "scratch"},
        }
    },
    "POST /v1/batches/{id}/detach": {"record": {"handover": "newNUMBER"}, "files": ["0" * 64]},
    "POST /v1/batches/{id}/trials": {"prompt": "work", "key": "newNUMBER"},
    "PUT /v1/batches/{id}/excerpts": {"trials": [{"id": "NUMBER", "sample": 0, "status": "passed", "score": 1}]},
    "POST /v1/markdown": {"text": "# A [link](https://example.com)"},
}
chance = random.Random(os.environ["FUZZ_SEED"])
first_bodies: dict[str, dict[str, object]] = {}


@schemathesis.hook
def before_call(context: Any, case: Any, kwargs: Any) -> None:
    use_what_is_stored(case)
    operation = f"{case.method} {case.path}"
    # Where no field is required, an empty body is valid.
    if isinstance(case.body, dict) and chance.random() < (0.7 if operation in VALID else 0.4):
        valid = json.dumps(VALID.get(operation, {})).replace("NUMBER", str(chance.randrange(10**7, 10**8)))
        case.body = nearly_valid(json.loads(valid), case.body, first_bodies.setdefault(operation, case.body))
    if case.path == "/webhooks/{name}" and chance.random() < 0.7:
        case.headers["X-Gitlab-Token"] = os.environ["WEBHOOK_SECRET"]
    if case.path in ("/v1/runs/{id}/wait", "/v1/runs/{id}/events"):
        end_run(str(case.path_parameters.get("id")))


def use_what_is_stored(case: Any) -> None:
    for kind, name in re.findall(r"([^/]+)/\{(\w+)\}", case.path):
        if kind in STORED and name in case.path_parameters and chance.random() < 0.8:
            # Only the last of each kind is deleted, so that the others stay for later requests.
            deletes_it = case.method == "DELETE" and case.path.endswith(f"{{{name}}}")
            case.path_parameters[name] = STORED[kind][-1] if deletes_it else chance.choice(STORED[kind])


def nearly_valid(valid: object, drawn: object, first: object) -> object:
    """Give a valid value one or two of the fields in which the drawn one differs from its operation's first."""
    if not (isinstance(valid, dict) and isinstance(drawn, dict)):
        return drawn
    before = first if isinstance(first, dict) else {}
    varied = [name for name in drawn if name not in before or before[name] != drawn[name]]
    taken = chance.sample(varied, min(len(varied), chance.randint(1, 2)))
    return valid | {name: nearly_valid(valid.get(name), drawn[name], before.get(name)) for name in taken}


def end_run(id: str) -> None:
    """With no worker, a wait for a run that is open would never end."""
    if re.fullmatch("run_[0-9a-f]{16}", id):
        headers = {"Authorization": f"Bearer {os.environ['DROVER_API_TOKEN']}"}
        request = urllib.request.Request(f"{os.environ['DROVER_URL']}/v1/runs/{id}/cancel", b"", headers)
        try:
            urllib.request.urlopen(request).close()
        except urllib.error.HTTPError as refusal:
            refusal.close()


@schemathesis.hook
def after_call(context: Any, case: Any, response: Any) -> None:
    with Path("answers.txt").open("a") as answers:
        print(case.method, case.path, response.status_code, file=answers)
