import json
from pathlib import Path

import pytest

import drover


def dataset(folder: Path, *prompts: str) -> Path:
    rows = [{"id": f"row{i}", "prompt": prompt, "target": "4"} for i, prompt in enumerate(prompts)]
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "rows.jsonl"


def test_a_batch_is_started_followed_and_scored(fleet: drover.Client, tmp_path: Path) -> None:
    batch = fleet.start_batch(dataset(tmp_path, "=4", "=5"), tmp_path / "sums", "--samples", "2")
    trials = list(fleet.trials(batch["id"]))
    assert sorted((trial["id"], trial["score"]) for trial in trials) == [("row0", 1)] * 2 + [("row1", 0)] * 2
    assert list(fleet.trials(batch["id"], after=3)) == trials[3:]
    ended = fleet.wait_for_batch(batch["id"])
    assert (ended["name"], ended["state"], ended["passed"], ended["mean_score"]) == ("sums", "finished", 2, 0.5)
    assert ended in fleet.batches()


def test_a_batch_is_cancelled(fleet: drover.Client, tmp_path: Path) -> None:
    id = fleet.start_batch(dataset(tmp_path, "=4"), tmp_path / "out", "--queue", "unserved")["id"]
    with pytest.raises(TimeoutError):
        fleet.wait_for_batch(id, timeout=0)
    fleet.cancel_batch(id)
    assert fleet.wait_for_batch(id)["state"] == "stopped"


def test_a_batch_that_cannot_start_says_why(fleet: drover.Client, tmp_path: Path) -> None:
    with pytest.raises(drover.DroverError, match="missing.jsonl"):
        fleet.start_batch(tmp_path / "missing.jsonl", tmp_path / "out")
    with pytest.raises(drover.DroverError, match="put drover on PATH"):
        fleet.start_batch(dataset(tmp_path, "=4"), tmp_path / "out", program=str(tmp_path / "none"))
