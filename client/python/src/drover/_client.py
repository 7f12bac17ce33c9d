import math
import os
import posixpath
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, Unpack, cast

from ._errors import DroverError
from ._files import Files, pack, unpack
from ._http import SILENCE, TRANSFER, Fields, Server, path
from ._types import Batch, Choices, Event, Fault, Inbox, Run, State, StoredFile, Trial

T = TypeVar("T")

# The seconds between two polls, and between two tries to reach the server.
PAUSE = 0.5


class Client:
    """Calls one server, by default that of DROVER_URL with DROVER_API_TOKEN. Threads may share it.

    Every refusal is a DroverError. The methods that wait or stream go on through a restart
    of the server. No other tries again by itself.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._server = Server(
            os.environ.get("DROVER_URL", "") if url is None else url,
            os.environ.get("DROVER_API_TOKEN", "") if token is None else token,
        )

    def submit(
        self, prompt: str, *, files: Files | None = None, key: str | None = None, **choices: Unpack[Choices]
    ) -> Run:
        """Store a run, and return it at once. With a key, a repeated call returns the same run."""
        body = {"prompt": prompt, "files": pack(files) if files else None, "key": key, **choices}
        return cast(Run, self._server.call("POST", "/v1/runs", body=body, timeout=TRANSFER))

    def run(self, id: str) -> Run:
        """Return a run as it is now."""
        return cast(Run, self._server.call("GET", path("/v1/runs/{}", id)))

    def runs(
        self,
        *,
        state: State | None = None,
        fault: Fault | None = None,
        profile: str | None = None,
        since: str | None = None,
        search: str | None = None,
    ) -> Iterator[Run]:
        """Yield the runs that match, the newest first."""
        query = {"state": state, "fault": fault, "profile": profile, "since": since, "search": search}
        return self._server.items("/v1/runs", query)

    def wait(self, id: str, *, timeout: float | None = None, or_question: bool = False) -> Run:
        """Return a run once it has ended, in whichever state, or with or_question, once it waits for a person.

        After the timeout, raise TimeoutError and leave the run as it is.
        """
        # The route that waits does not end at a question.
        route = path("/v1/runs/{}" if or_question else "/v1/runs/{}/wait", id)

        def is_over(run: Run) -> bool:
            return run["state"] not in ("queued", "running") or or_question and "question" in run

        return self._poll(route, is_over, timeout, id)

    def stream(self, id: str, *, after: int = 0) -> Iterator[Event]:
        """Yield each of a run's events whose seq is above after, once and in order, until the run has ended."""
        while True:
            try:
                for name, data in self._server.events(path("/v1/runs/{}/events", id), {"after": after}):
                    if name == "done":
                        return
                    after = data["seq"]
                    yield data
            except DroverError as error:
                if not self._server.may_return(error):
                    raise
            time.sleep(PAUSE)

    def cancel(self, id: str) -> Run:
        """End a run for good."""
        return self._change(id, "cancel", {})

    def retry(self, id: str, *, from_start: bool = False) -> Run:
        """Go on with a run that has ended."""
        return self._change(id, "retry", {"from_start": from_start})

    def inbox(self) -> Inbox:
        """Return the runs and the cards that wait for a person."""
        return cast(Inbox, self._server.call("GET", "/v1/inbox"))

    def approve(self, id: str, *, question: str | None = None) -> Run:
        """Let a run's command run. Give the question's id, so that the yes cannot go to a later question."""
        return self._change(id, "approve", {"question": question})

    def deny(self, id: str, *, reason: str | None = None, question: str | None = None) -> Run:
        """Have a run go on without its command. The agent is told the reason."""
        return self._change(id, "deny", {"reason": reason, "question": question})

    def answer(self, id: str, text: str, *, question: str | None = None) -> Run:
        """Reply to what a run's agent has asked."""
        return self._change(id, "answer", {"text": text, "question": question})

    def send(self, id: str, text: str, *, key: str | None = None) -> Run:
        """Steer a run that is under way, or follow up one that has ended. With a key, a repeated call adds nothing."""
        return self._change(id, "send", {"text": text, "key": key})

    def files(self, id: str, *, step: int | None = None) -> list[StoredFile]:
        """List a run's folder as it was after a step, by default the last."""
        route = path("/v1/runs/{}/files", id)
        return cast(list[StoredFile], self._server.call("GET", route, {"step": step}, timeout=TRANSFER))

    def read_file(self, id: str, name: str, *, step: int | None = None) -> bytes:
        """Return one of those files. This fetches them all, so use download for several."""
        with self._archive(id, step) as archive:
            for member in archive:
                if member.isfile() and posixpath.normpath(member.name) == posixpath.normpath(name):
                    content = archive.extractfile(member)
                    return content.read() if content else b""
        raise DroverError(f"{id} has no file {name!r}: files() lists those that it has", "files_not_found")

    def download(self, id: str, folder: str | os.PathLike[str], *, step: int | None = None) -> None:
        """Write those files into a folder, over any of the same names. A link that leads out of it is left out."""
        with self._archive(id, step) as archive:
            unpack(archive, Path(folder))

    def diff(self, id: str, *, step: int | None = None) -> bytes:
        """Return what a run, or one step, changed, as a patch that git applies."""
        return b"".join(self._server.chunks(path("/v1/runs/{}/diff", id), {"step": step}))

    def start_batch(
        self, dataset: str | os.PathLike[str], out: str | os.PathLike[str], *flags: str, program: str = "drover"
    ) -> Batch:
        """Leave a dataset to the fleet, with any flags of 'drover batch run'.

        This needs the drover program, which reads datasets. No other method does.
        """
        command = [program, "batch", "run", "--detach", f"--out={os.fspath(out)}", *flags, "--", os.fspath(dataset)]
        env = {**os.environ, "DROVER_URL": self._server.url, "DROVER_API_TOKEN": self._server.token}
        try:
            done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except OSError as cause:
            message = f"cannot start {program} ({cause.strerror}): put drover on PATH, or give its path as program"
            raise DroverError(message, "command_failed") from cause
        if done.returncode != 0:
            raise DroverError(done.stderr.decode(errors="replace").strip(), "command_failed")
        return self.batch(done.stdout.decode().strip())

    def batch(self, id: str) -> Batch:
        """Return a batch's progress and scores."""
        return cast(Batch, self._server.call("GET", path("/v1/batches/{}", id)))

    def batches(self) -> Iterator[Batch]:
        """Yield the batches, the newest first."""
        return self._server.items("/v1/batches", {})

    def wait_for_batch(self, id: str, *, timeout: float | None = None) -> Batch:
        """Return a batch once it is finished or stopped. After the timeout, raise TimeoutError."""

        def is_over(batch: Batch) -> bool:
            return batch["state"] != "running"

        return self._poll(path("/v1/batches/{}", id), is_over, timeout, id)

    def trials(self, id: str, *, after: int = 0) -> Iterator[Trial]:
        """Yield a detached batch's trials as they end, but for the first few, until it is finished or stopped."""
        while True:
            try:
                page = self._server.call("GET", path("/v1/batches/{}/results", id), {"after": after})
            except DroverError as error:
                if not self._server.may_return(error):
                    raise
                time.sleep(PAUSE)
                continue
            for entry in page["trials"]:
                after += 1
                yield entry["result"]
            if after >= page["total"]:
                if page["batch"]["state"] != "running":
                    return
                time.sleep(PAUSE)

    def cancel_batch(self, id: str) -> Batch:
        """Stop a batch, and keep its results."""
        return cast(Batch, self._server.call("POST", path("/v1/batches/{}/cancel", id)))

    def _change(self, id: str, action: str, body: Fields) -> Run:
        return cast(Run, self._server.call("POST", path("/v1/runs/{}/{}", id, action), body=body))

    def _poll(self, route: str, is_over: Callable[[T], bool], timeout: float | None, id: str) -> T:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            try:
                # Even with no time left, a reply that is ready gets the time to arrive.
                reply: T = self._server.call("GET", route, timeout=min(SILENCE, max(deadline - time.monotonic(), 1)))
                if is_over(reply):
                    return reply
            except DroverError as error:
                ran_out = error.code == "unreachable" and time.monotonic() >= deadline
                if not ran_out and not self._server.may_return(error):
                    raise
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{id} has not ended after {timeout} seconds")
            time.sleep(PAUSE)

    @contextmanager
    def _archive(self, id: str, step: int | None) -> Iterator[tarfile.TarFile]:
        # It is fetched whole first, so that a broken download writes no half of a folder.
        with tempfile.TemporaryFile() as spool:
            spool.writelines(self._server.chunks(path("/v1/runs/{}/archive", id), {"step": step}))
            spool.seek(0)
            with tarfile.open(fileobj=spool, mode="r:") as archive:
                yield archive
