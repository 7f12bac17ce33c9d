import pickle
import uuid

import pytest
from conftest import Relay

import drover


def test_a_run_is_submitted_once_for_its_key_and_awaited(fleet: drover.Client) -> None:
    key = uuid.uuid4().hex
    schema = {"type": "object", "required": ["größe"]}
    run = fleet.submit('={"größe": 3}', key=key, output_schema=schema, timeout="5m")
    assert fleet.submit('={"größe": 3}', key=key, output_schema=schema, timeout="5m")["id"] == run["id"]
    ended = fleet.wait(run["id"])
    assert (ended["state"], ended["result"], ended["job"]["timeout"]) == ("succeeded", {"größe": 3}, 300)

    with pytest.raises(drover.DroverError) as refusal:
        fleet.submit("=other", key=key)
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert (copy.code, copy.status, copy.id, copy.temporary) == ("key_conflict", 409, run["id"], False)


def test_a_failed_run_is_returned_and_can_be_retried(fleet: drover.Client) -> None:
    run = fleet.wait(fleet.submit("=[FAILED] no way")["id"])
    assert (run["state"], run["fault"]) == ("failed", "agent")
    assert fleet.retry(run["id"], from_start=True)["retries"] == 1


def test_a_wait_that_times_out_leaves_the_run_alone(fleet: drover.Client) -> None:
    run = fleet.submit("=never", queue="unserved")
    with pytest.raises(TimeoutError):
        fleet.wait(run["id"], timeout=0.1)
    assert fleet.run(run["id"])["state"] == "queued"
    assert fleet.cancel(run["id"])["state"] == "cancelled"


def test_a_list_goes_through_all_its_pages(fleet: drover.Client) -> None:
    mark = f"{uuid.uuid4()} a&b=c"
    ids = [fleet.submit(mark, queue="unserved")["id"] for _ in range(120)]
    assert [run["id"] for run in fleet.runs(search=mark, state="queued")] == ids[::-1]


def test_a_stream_that_is_cut_gives_each_event_once(fleet: drover.Client, relay: Relay) -> None:
    run = fleet.submit("echo one\nseq 5000\necho three\n=done")
    # The cuts fall in the headers, before the first event, and within short and long ones.
    relay.cuts = [700, 0, 20, 300, 1500, 4000, 9000]
    events = list(relay.client.stream(run["id"]))
    assert not relay.cuts
    assert events == list(fleet.stream(run["id"]))
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [e["reply"]["message"].get("text") for e in events if e["kind"] == "reply"] == [None, None, None, "done"]
    assert list(fleet.stream(run["id"], after=len(events) - 2)) == events[-2:]


def test_a_wait_goes_on_through_an_outage(fleet: drover.Client, relay: Relay) -> None:
    run = relay.client.run(fleet.submit("=done")["id"])
    relay.cuts = [0, 30, 400]
    assert relay.client.wait(run["id"])["output"] == "done"
    assert not relay.cuts


def test_commands_are_approved_and_denied_and_questions_answered(fleet: drover.Client) -> None:
    id = fleet.submit("echo deploy one\necho deploy two\n?Which colour", ask=True)["id"]
    first = fleet.wait(id, or_question=True)["question"]
    assert (first["kind"], first["text"]) == ("approval", "echo deploy one")
    assert id in [run["id"] for run in fleet.inbox()["runs"]]
    fleet.approve(id, question=first["id"])

    assert fleet.wait(id, or_question=True)["question"]["text"] == "echo deploy two"
    with pytest.raises(drover.DroverError) as refusal:
        fleet.approve(id, question=first["id"])
    assert refusal.value.code == "question_gone"
    fleet.deny(id, reason="Not on a Friday")

    assert fleet.wait(id, or_question=True)["question"]["kind"] == "clarify"
    fleet.answer(id, "Teal")
    assert "Teal" in fleet.wait(id, or_question=True)["output"]
    results = [event["text"] for event in fleet.stream(id) if event["kind"] == "result"]
    assert "deploy one" in results[0] and "Not on a Friday" in results[1]


def test_a_message_follows_a_run_up_once_for_its_key(fleet: drover.Client) -> None:
    id = fleet.wait(fleet.submit("=done")["id"])["id"]
    for _ in range(2):
        fleet.send(id, "one more thing", key="only")
        run = fleet.wait(id)
    assert "one more thing" in run["output"] and run["attempts"] == 2


def test_a_warning_of_the_server_is_a_python_warning(fleet: drover.Client) -> None:
    id = fleet.wait(fleet.submit("?Why", ask=True)["id"], or_question=True)["id"]
    with pytest.warns(drover.DroverWarning, match="once its question is answered"):
        fleet.send(id, "Hurry")
