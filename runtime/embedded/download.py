"""Fetching a model from Hugging Face, once.

The work happens in FOLDER.partial, which becomes FOLDER when all of it is on disk. The bytes do
not come through `hf_hub_download`, because that starts again from zero in a new process.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from json import JSONDecodeError
from pathlib import Path
from typing import NamedTuple

import httpx2
import huggingface_hub as hub
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from byway.runtime.embedded import choose, convert
from byway.runtime.embedded.models import Source, describe_size, is_small
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say

STALL_SECONDS = 60.0
SHA256_DIGITS = 64
REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)

Report = Callable[[str, int, int], None]  # A label, how much is done, and of how much.


class Remote(NamedTuple):
    """A file on the hub, and the place for its bytes."""

    url: str
    size: int
    etag: str  # For a large file, its SHA-256.
    draft: Path  # Named after the etag, so that two versions are never joined.
    name: str

    @property
    def present(self) -> int:
        return self.draft.stat().st_size if self.draft.exists() else 0


def download(source: Source, report: Report) -> None:
    """Make `source.path` a folder that holds the model as GGUF. Raises Refusal."""
    try:
        Path(source.path).parent.mkdir(parents=True, exist_ok=True)
        with open(source.lock, "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                report(say("embedded.waiting", name=source.name), 0, 1)
                fcntl.flock(lock, fcntl.LOCK_EX)
            if source.needs_download:
                _assemble(source, Path(f"{source.path}.partial"), report)
    except (httpx2.HTTPError, hub.errors.OfflineModeIsEnabled, JSONDecodeError) as error:
        status = error.response.status_code if hasattr(error, "response") else None
        if status in REFUSALS:
            text = say("embedded.refused", status=status, repository=source.repository)
        else:
            reason = f"HTTP {status}" if status else str(error).rstrip(".") or repr(error)
            text = say("embedded.unreachable", name=source.name, error=reason)
        raise Refusal(text) from None
    except OSError as error:
        raise Refusal(say("embedded.storage", name=source.name, error=error)) from None


def _assemble(source: Source, work: Path, report: Report) -> None:
    remotes = [_look_up(source, file, work) for file in _files_of(source)]
    work.mkdir(exist_ok=True)
    _keep_only(work, {remote.draft for remote in remotes})
    total = sum(remote.size for remote in remotes)
    _check_space(source, work, total + source.converted_bytes - sum(r.present for r in remotes))

    label = say("embedded.downloading", name=source.name, size=describe_size(total))
    for remote in remotes:
        others = sum(other.present for other in remotes if other is not remote)
        for present in _fetch(remote):
            report(label, others + present, total)
    for remote in remotes:
        _verify(remote)

    for remote in remotes:  # Links, so that a conversion that is cut short loses no download.
        (work / remote.name).symlink_to(remote.draft.name)
    if is_small(source.name):
        converting = partial(report, say("embedded.converting", name=source.name))
        convert.convert(work, work / "model.gguf", converting)
    else:
        for remote in remotes:
            remote.draft.replace(work / remote.name)
    finished = {path for path in work.iterdir() if path.suffix.lower() == ".gguf"}
    for path in finished:
        with path.open("rb") as file:
            os.fsync(file.fileno())
    _keep_only(work, finished)
    work.rename(source.path)


def _files_of(source: Source) -> list[str]:
    if is_small(source.name):
        return list(convert.SOURCES)
    files = hub.list_repo_files(source.repository, revision=source.revision)
    return choose.gguf_files(source.repository, files, source.wanted)


def _look_up(source: Source, file: str, work: Path) -> Remote:
    url = hub.hf_hub_url(source.repository, file, revision=source.revision)
    found = hub.get_hf_file_metadata(url)
    etag = found.etag or ""
    draft = work / hashlib.sha256(f"{file} {etag}".encode()).hexdigest()[:16]
    return Remote(url, found.size or 0, etag, draft, Path(file).name)


def _keep_only(folder: Path, wanted: set[Path]) -> None:
    for path in set(folder.iterdir()) - wanted:
        path.unlink()


def _check_space(source: Source, folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        sizes = {"needed": describe_size(needed), "free": describe_size(free)}
        raise Refusal(say("embedded.no_space", name=source.name, folder=folder.parent, **sizes))


def _fetch(remote: Remote) -> Iterator[int]:
    """Yield how much of the file is here. Reconnect for as long as that gets further."""
    furthest = remote.present
    while remote.present < remote.size:
        try:
            yield from _fetch_rest(remote)
        except httpx2.TransportError:
            if remote.present <= furthest:
                raise
        if remote.present <= furthest:
            return
        furthest = remote.present


def _fetch_rest(remote: Remote) -> Iterator[int]:
    yield remote.present
    headers = {"Range": f"bytes={remote.present}-", "Accept-Encoding": "identity"}
    with hub.get_session().stream(
        "GET",
        remote.url,
        headers=build_hf_headers() | headers,
        follow_redirects=True,  # The token is not sent on to another host.
        timeout=STALL_SECONDS,
    ) as response:
        response.raise_for_status()
        resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
        with remote.draft.open("ab" if resumed else "wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                yield file.tell()


def _verify(remote: Remote) -> None:
    sound = remote.present == remote.size
    if sound and len(remote.etag) == SHA256_DIGITS:
        with remote.draft.open("rb") as file:
            sound = hashlib.file_digest(file, "sha256").hexdigest() == remote.etag
    if not sound:
        remote.draft.unlink(missing_ok=True)
        raise Refusal(say("embedded.corrupt", file=remote.name))
