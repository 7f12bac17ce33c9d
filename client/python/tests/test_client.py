import os
import socket
from collections.abc import Callable
from importlib import resources
from typing import Any, get_type_hints

import pytest

import drover
from drover import _types

URL = os.environ["DROVER_URL"]


def code_of(call: Callable[[], object]) -> str:
    with pytest.raises(drover.DroverError) as refusal:
        call()
    return refusal.value.code


def test_errors_carry_the_code_of_the_api(fleet: drover.Client) -> None:
    assert code_of(lambda: fleet.submit("")) == "invalid_job"
    assert code_of(lambda: fleet.submit("=done", modle="small")) == "unknown_field"
    assert code_of(lambda: fleet.wait("run_none")) == "run_not_found"
    assert code_of(lambda: list(fleet.stream("run_none"))) == "run_not_found"
    assert code_of(lambda: list(fleet.trials("none"))) == "batch_not_found"
    assert code_of(drover.Client(token="not the token").inbox) == "unauthorized"


@pytest.mark.parametrize("id", ["..", "../inbox", "a?b#c", "ü {}"])
def test_an_id_stays_one_segment_of_the_path(fleet: drover.Client, id: str) -> None:
    assert code_of(lambda: fleet.run(id)) == "run_not_found"


def test_an_address_and_a_token_are_read_as_people_paste_them() -> None:
    assert "runs" in drover.Client(f" {URL}/v1/\n", os.environ["DROVER_API_TOKEN"] + "\r\n").inbox()
    assert code_of(lambda: drover.Client("drover.example.com")) == "invalid"
    assert code_of(lambda: drover.Client(token="two\nlines")) == "unauthorized"


def test_a_server_that_never_replied_is_not_waited_for() -> None:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = drover.Client(f"http://127.0.0.1:{unused.getsockname()[1]}")
        assert code_of(lambda: client.wait("run_1")) == "unreachable"
        assert code_of(lambda: list(client.stream("run_1"))) == "unreachable"


def test_the_installed_package_is_marked_as_typed() -> None:
    assert resources.files(drover).joinpath("py.typed").is_file()


def test_the_types_name_only_fields_of_the_openapi_document(fleet: drover.Client) -> None:
    schemas = fleet._server.call("GET", "/openapi.json")["components"]["schemas"]

    def within(name: str, *steps: str) -> Any:
        schema = schemas[name]
        for step in steps:
            schema = schema["properties"][step]
            schema = schema.get("items", schema)
        return schema

    for typed, schema in {
        _types.Choices: within("RunRequest"),
        _types.Resources: within("RunRequest", "resources"),
        _types.Run: within("Run"),
        _types.Usage: within("Run", "usage"),
        _types.Question: within("Run", "question"),
        _types.Event: within("TranscriptEvent"),
        _types.Reply: within("TranscriptEvent", "reply"),
        _types.Message: within("TranscriptEvent", "reply", "message"),
        _types.ToolCall: within("TranscriptEvent", "reply", "message", "calls"),
        _types.StoredFile: within("StoredFile"),
        _types.Inbox: within("Inbox"),
        _types.Card: within("Inbox", "cards"),
        _types.Batch: within("BatchRecord"),
        _types.Trial: within("BatchProgress", "trials", "result"),
    }.items():
        assert get_type_hints(typed).keys() <= schema["properties"].keys(), typed
        # An event lacks its number only inside the store.
        assert typed.__required_keys__ - {"seq"} <= set(schema.get("required", [])), typed
