"""The rollout-writer: the one process that changes rollouts, and the keeper of their index."""

import contextlib
import fcntl
import os

from msgspec.structs import replace

from byway.actors.base import ProcessActor
from byway.actors.inbox import Inbox
from byway.runtime import addresses, i18n, paths, wire
from byway.runtime.errors import Refusal
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.internal import Append, Appended, LookUpSessions, Start
from byway.runtime.protocol.replies import Done, Refused, Reply, SessionsListed, Summary
from byway.runtime.rollout import appender, files

INDEX_DELAY_SECONDS = 1.0
MAX_GROUP = 64

Rows = list[tuple[Summary, int]]


class RolloutWriter(ProcessActor):
    """Commits in groups: appends that arrive together are synced side by side."""

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self._group: dict[str, Append] = {}
        self._unindexed: dict[str, tuple[Summary, int]] = {}
        self.on(Append, self._take)
        self.on(LookUpSessions, self._look_up)
        with contextlib.suppress(OSError):  # The first append will report what is wrong.
            # The writer of a daemon that was killed may still be finishing.
            folder = os.open(paths.make_private(files.sessions_dir()), os.O_RDONLY)
            fcntl.flock(folder, fcntl.LOCK_EX)

    def _take(self, append: Append, thread: str) -> None:
        if thread in self._group:
            self._commit()
        self._group[thread] = append

    def settle(self) -> None:
        if self._group and (len(self._group) >= MAX_GROUP or not self.inbox.has_mail()):
            self._commit()

    def _commit(self) -> None:
        group, self._group = self._group, {}
        each = self.workers.map if len(group) > 1 else map
        for thread, appended in zip(group, each(_write, group, group.values()), strict=True):
            self.send(thread, appended)
            if (summary := group[thread].summary) and not appended.error:
                if not self._unindexed:
                    self.after(INDEX_DELAY_SECONDS, self._index_in_background)
                self._unindexed[thread] = (summary, appended.end)

    def _take_unindexed(self) -> Rows:
        rows, self._unindexed = list(self._unindexed.values()), {}
        return rows

    def _index_in_background(self) -> None:
        self.workers.submit(_store, self._take_unindexed())

    def on_stop(self) -> None:
        while self.inbox.has_mail():
            if delivery := self.inbox.receive():
                self.deliver(delivery)
        self._commit()
        _store(self._take_unindexed())

    def _look_up(self, question: LookUpSessions, _sender: str) -> None:
        self._commit()
        request, rows = wire.convert(question.request, req.Request), self._take_unindexed()

        def reply(answer: Reply) -> None:
            self.send(addresses.client(question.client), replace(answer, id=request.id))

        def work() -> Reply:
            _store(rows)
            i18n.use(question.locale)
            return _answer(request, question.live)

        self.background(work, reply, lambda error: reply(Refused(str(error), error.exit_status)))


def _write(thread: str, append: Append) -> Appended:
    lines = append.lines.encode()
    if b'{"type":"folder_changed"' in lines:
        from byway.runtime.rollout import index

        index.forget(thread)  # A crash must not leave it listed under the old folder alone.
    try:
        if lines:
            appender.write(thread, append.offset, lines)
    except OSError as error:
        return Appended(append.ticket, append.offset, f"{error.strerror} ({files.path_of(thread)})")
    return Appended(append.ticket, append.offset + len(lines))


def _store(rows: Rows) -> None:
    if rows:
        from byway.runtime.rollout import index  # The first append must not wait for SQLite.

        index.store(rows)


def _answer(request: req.Request, live: dict[str, bool]) -> Reply:
    from byway.runtime.rollout import index

    if isinstance(request, req.DeleteSession):
        try:
            files.delete(request.thread)
        except OSError as error:
            raise Refusal(i18n.say("session.undeletable", error=error)) from None
        index.forget(request.thread)
        return Done()
    if isinstance(request, req.FindSession):
        query, cwd = request.query, request.cwd
        found = [index.find(query, cwd)] if query else index.sessions(cwd, only_latest=True)
    elif isinstance(request, req.ListSessions):
        found = index.sessions(request.cwd)
    else:
        raise Refusal(i18n.say("daemon.malformed", error=type(request).__name__))
    return SessionsListed(tuple(_as_it_stands(summary, live) for summary in found))


def _as_it_stands(summary: Summary, live: dict[str, bool]) -> Summary:
    """Correct for what no rollout records: an open side, and a daemon that died mid-turn."""
    if summary.id in live:
        return replace(summary, side=live[summary.id])
    return replace(summary, state="interrupted") if summary.state == "running" else summary
