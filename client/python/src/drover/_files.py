"""Files on their way into a run, and out of one."""

import base64
import os
import stat
import tarfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypedDict

from ._errors import DroverError, DroverWarning

Files = Mapping[str, bytes | str | os.PathLike[str]]
"""By each path in the run's folder: its content, or the Path of a local file or folder."""

# These are the server's limits, which are checked here before anything large is read.
MAX_BYTES = 64 << 20
MAX_FILES = 20_000


class Entry(TypedDict, total=False):
    path: str
    content_base64: str
    executable: bool
    link: str
    folder: bool


def pack(files: Files) -> list[Entry]:
    entries: list[Entry] = []
    room = MAX_BYTES
    for name, source in files.items():
        for entry, content in _walk(name, source, given=True):
            if isinstance(content, Path):
                with content.open("rb") as file:
                    content = file.read(room + 1)
            room -= len(content)
            if room < 0 or len(entries) == MAX_FILES:
                limit = f"{MAX_BYTES >> 20} MB or {MAX_FILES} files"
                raise DroverError(f"{entry['path']} takes the files over {limit}: send less, or a repo", "too_large")
            if content:
                entry["content_base64"] = base64.b64encode(content).decode()
            entries.append(entry)
    return entries


def _walk(name: str, source: bytes | str | os.PathLike[str], given: bool) -> Iterator[tuple[Entry, bytes | Path]]:
    """A link is followed only if it was given, and not if it is found in a folder."""
    if isinstance(source, bytes | str):
        yield {"path": name}, source if isinstance(source, bytes) else source.encode()
        return
    local = Path(source)
    mode = local.stat(follow_symlinks=given).st_mode
    if stat.S_ISLNK(mode):
        yield {"path": name, "link": os.readlink(local)}, b""
    elif stat.S_ISREG(mode):
        yield {"path": name, "executable": bool(mode & stat.S_IXUSR)}, local
    elif stat.S_ISDIR(mode):
        children = sorted(local.iterdir())
        if not children and name != ".":
            yield {"path": name, "folder": True}, b""
        for child in children:
            yield from _walk(f"{name.rstrip('/')}/{child.name}".removeprefix("./"), child, given=False)
    else:
        raise DroverError(f"{local} is not a file, a folder or a link: leave it out", "invalid")


def unpack(archive: tarfile.TarFile, folder: Path) -> None:
    """An agent made the archive's content, so nothing in it may lead out of the folder."""

    def keep_inside(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        try:
            return tarfile.data_filter(member, destination)
        except tarfile.FilterError as reason:
            warnings.warn(f"left out: {reason}", DroverWarning, stacklevel=1)
            return None

    folder.mkdir(parents=True, exist_ok=True)
    archive.extractall(folder, filter=keep_inside)
