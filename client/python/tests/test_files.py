import os
import subprocess
from pathlib import Path

import pytest
from conftest import Relay

import drover


def test_files_go_in_and_come_out(fleet: drover.Client, tmp_path: Path) -> None:
    project = tmp_path / "project"
    (project / "empty").mkdir(parents=True)
    (project / "run.sh").write_text("#!/bin/sh\ncat note.txt >> project/log\n")
    (project / "run.sh").chmod(0o755)
    (project / "link").symlink_to("run.sh")
    binary = bytes(range(256))
    files = {"project": project, "note.txt": "grüß\n", "data/raw.bin": binary, "none": b""}
    id = fleet.wait(fleet.submit("project/link\nproject/link\n=done", files=files)["id"])["id"]

    types = {file["path"]: file["type"] for file in fleet.files(id)}
    assert (types["project/empty"], types["project/link"], types["none"]) == ("folder", "link", "file")
    assert fleet.read_file(id, "project/log", step=1).decode() == "grüß\n"
    out = tmp_path / "out"
    fleet.download(id, out)
    assert (out / "project/log").read_text() == "grüß\ngrüß\n"
    assert (out / "data/raw.bin").read_bytes() == binary
    assert os.readlink(out / "project/link") == "run.sh" and os.access(out / "project/run.sh", os.X_OK)
    with pytest.raises(drover.DroverError) as refusal:
        fleet.read_file(id, "project")
    assert refusal.value.code == "files_not_found"


def test_a_diff_applies_to_the_folder_that_was_sent(fleet: drover.Client, tmp_path: Path) -> None:
    (tmp_path / "old.txt").write_bytes(b"caf\xe9\n")
    id = fleet.wait(fleet.submit("echo more >> old.txt\necho new > new.txt\n=done", files={".": tmp_path})["id"])["id"]
    assert b"old.txt" not in fleet.diff(id, step=2)
    subprocess.run(["git", "apply"], input=fleet.diff(id), cwd=tmp_path, check=True)
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {"old.txt": b"caf\xe9\nmore\n", "new.txt": b"new\n"}


def test_a_link_that_leads_out_of_the_folder_is_not_written(fleet: drover.Client, tmp_path: Path) -> None:
    id = fleet.wait(fleet.submit("ln -s ../beside up; touch kept\n=done")["id"])["id"]
    with pytest.warns(drover.DroverWarning, match="up"):
        fleet.download(id, tmp_path / "out")
    assert os.listdir(tmp_path / "out") == ["kept"]


@pytest.mark.parametrize(("lines", "cut"), [(3, 100), (10, 1000), (100_000, 50_000)])
def test_a_download_that_breaks_off_is_an_error(fleet: drover.Client, relay: Relay, lines: int, cut: int) -> None:
    id = fleet.wait(fleet.submit(f"seq -f %99g {lines} > numbers\n=done")["id"])["id"]
    relay.cuts = [cut]
    with pytest.raises(drover.DroverError) as failure:
        relay.client.diff(id)
    assert failure.value.code == "unreachable"


def test_what_cannot_be_sent_is_named(fleet: drover.Client, tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(1 << 36)
    for name, code in {"pipe": "invalid", "huge": "too_large"}.items():
        with pytest.raises(drover.DroverError, match=name) as refusal:
            fleet.submit("=done", files={name: tmp_path / name})
        assert refusal.value.code == code
