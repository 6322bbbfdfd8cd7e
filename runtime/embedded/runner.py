"""The process that holds one model: it downloads it if need be, then serves it with llama.cpp.

It reads one `ServeModel` and writes `ModelReported` lines. llama.cpp's server cannot be stopped,
so the process ends instead, when its input closes. That also happens if its parent is killed.
"""

import os
import secrets
import sys
import threading
import time
from pathlib import Path
from typing import Any

from byway.runtime import i18n, paths, shipped, wire
from byway.runtime.embedded.messages import ModelReported, ServeModel
from byway.runtime.embedded.models import Source, is_small
from byway.runtime.embedded.server import takes_tools
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Progressed

SLOTS = 2  # See `access.request_fields`.
MAX_THREADS = 8  # Past this, memory is the limit, and more threads only wait for each other.
LOG_ERRORS_ONLY = 1
PROGRESS_SECONDS = 0.2


class Reporter:
    """Owns the real standard output, so that nothing a library prints can get into it."""

    def __init__(self) -> None:
        self._output = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self._next_progress = 0.0

    def send(self, report: ModelReported) -> None:
        os.write(self._output, wire.encode(report) + b"\n")

    def progress(self, label: str, done: int, total: int) -> None:
        if done < total and time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + PROGRESS_SECONDS
            self.send(ModelReported(progress=Progressed(label, done, total)))


def model_file(source: Source, reporter: Reporter) -> Path:
    if source.needs_download:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from byway.runtime.embedded.download import download  # Its imports take a second.

        download(source, reporter.progress)
    path = Path(source.path)
    try:
        if source.repository:  # Given the first part of a split model, llama.cpp finds the rest.
            path = min(path.iterdir(), default=path / "model.gguf")
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise Refusal(say("embedded.not_gguf", path=path))
    except OSError as error:
        raise Refusal(say("embedded.storage", name=source.name, error=error)) from None
    return path


def start_server(path: Path, order: ServeModel, key: str) -> Any:
    # OpenMP reads this as it loads. Spinning halves the speed beside one busy process.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    if is_small(order.source.name):  # SmolLM2's own template ignores tools.
        params.chat_template = shipped.text("prompts/smollm2.jinja")
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]  # Any local user, or web page, can reach the port.
    params.ui = False
    params.verbosity = LOG_ERRORS_ONLY
    params.n_parallel = SLOTS
    params.n_ctx = SLOTS * order.window
    params.cache_ram_mib = 0  # Pinned slots need no second cache, which would take up to 8 GiB.
    params.cache_idle_slots = False
    threads = min(len(os.sched_getaffinity(0)), MAX_THREADS)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    try:
        return xllamacpp.Server(params)
    except RuntimeError:
        raise Refusal(say("embedded.cannot_load", path=path, log=paths.log_file())) from None


def leave_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


def main() -> None:
    order = wire.decode(sys.stdin.buffer.readline(), ServeModel)
    i18n.use(order.locale)
    reporter, key = Reporter(), secrets.token_urlsafe(24)
    watcher = threading.Thread(target=leave_with_parent, daemon=True)
    watcher.start()
    try:
        server = start_server(model_file(order.source, reporter), order, key)
    except Refusal as refusal:
        reporter.send(ModelReported(error=str(refusal)))
    else:
        served = ModelReported(server.listening_address, key)
        remark = "" if takes_tools(served) else say("embedded.no_tools", name=order.source.name)
        reporter.send(ModelReported(served.url, key, remark))
        watcher.join()


if __name__ == "__main__":
    main()
