"""`byway doctor`: try each part that a turn depends on, and say how to mend it."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Literal

from byway import __version__
from byway.frontends.cli import daemon
from byway.frontends.cli.options import Options
from byway.frontends.text import printable
from byway.runtime import i18n, paths, rendezvous
from byway.runtime.config import layers, setup
from byway.runtime.config.layers import Config
from byway.runtime.embedded import models as embedded
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import catalogue
from byway.runtime.providers import failures, target, windows
from byway.runtime.providers.api import Failure
from byway.runtime.providers.route import route_to
from byway.runtime.sandbox import launch

Level = Literal["ok", "note", "fault"]
Findings = Iterator[tuple[Level, str]]

MARKS: dict[Level, str] = {"ok": "✓", "note": "!", "fault": "✗"}
LOW_SPACE_MB = 200
NO_LIST = (404, 405, 501)  # A server need not list its models.


def examine(options: Options) -> int:
    cwd = options.cwd
    try:
        config = layers.load(os.environ, cwd, flags=options.flags)
    except Refusal as refusal:
        _report("configuration", iter([("fault", str(refusal)), ("note", say("doctor.skipped"))]))
        _report("daemon", _daemon())
        return refusal.exit_status
    i18n.use(config.settings.locale)
    checks: dict[str, Callable[[Config], Findings]] = {
        "configuration": _configuration,
        "model": _model,
        "sandbox": _sandbox,
        "mcp": _mcp,
        "daemon": lambda _: _daemon(),
    }
    healthy = [_report(area, check(config)) for area, check in checks.items()]
    return 0 if all(healthy) else 1


def _report(area: str, findings: Findings) -> bool:
    """Print the findings as they come, and return whether none was a fault."""
    print(say(f"doctor.{area}"), flush=True)
    healthy = True
    for level, text in _ending_in_fault(findings):
        print(f"  {MARKS[level]} {printable(text)}".replace("\n", "\n    "), flush=True)
        healthy = healthy and level != "fault"
    return healthy


def _ending_in_fault(findings: Findings) -> Findings:
    try:
        yield from findings
    except Refusal as refusal:
        yield "fault", str(refusal)


def _configuration(config: Config) -> Findings:
    files = [name for name in config.layers if os.path.isabs(name)]
    yield from (("ok", say("doctor.file_read", path=path)) for path in files)
    if not files:
        yield "ok", say("doctor.no_file", path=paths.config_file(config.env))
    yield from (("note", warning) for warning in config.warnings)


def _model(config: Config) -> Findings:
    for name in dict.fromkeys(filter(None, (target.chosen_name(config), config.settings.submodel))):
        yield from _embedded(config, name) if target.is_embedded(name) else _served(config, name)


def _embedded(config: Config, name: str) -> Findings:
    source = embedded.source_of(name, config.env, config.cwd)
    if not source.needs_download:
        yield "ok", say("doctor.model_here", name=name, path=source.path)
    yield from (("note", remark) for remark in embedded.remarks(name, config))


def _served(config: Config, name: str) -> Findings:
    """Ask for the server's list of models, which tries the address and the key for no tokens."""
    model = target.resolve(config, name)
    url = model.provider.base_url
    values = {"name": name, "url": url, "provider": model.provider_name}
    try:
        listed = windows.names_at(model, route_to(url, config.env, config.cwd))
    except Failure as failure:
        if failure.status not in NO_LIST:
            raise Refusal(failures.explain(failure, model).error) from None
        listed = []
    if {model.model, f"{model.model}:latest"} & set(listed):
        yield "ok", say("doctor.model_listed", **values)
    else:
        yield "note", say("doctor.model_unlisted" if listed else "doctor.no_list", **values)


def _sandbox(config: Config) -> Findings:
    if config.settings.sandbox == "off":
        yield "note", say("doctor.sandbox_off")
    elif problem := launch.probe(config).problem:
        yield "fault", problem
    else:
        yield "ok", say("doctor.sandbox_works", mode=config.settings.sandbox)
    for warning in setup.warnings(config):
        yield "note", warning
    if not shutil.which("bash"):
        yield "fault", say("doctor.no_bash")
    if not shutil.which("git"):
        yield "note", say("doctor.no_git")


def _mcp(config: Config) -> Findings:
    yield from (("note", warning) for warning in catalogue.warnings(config))
    if not catalogue.has_servers(config):
        yield "ok", say("doctor.no_servers")
        return
    from byway.runtime.mcp import health  # The SDK takes most of a second to import.

    for name, works, detail in health.check(config):
        yield "ok" if works else "fault", f"{name}: {detail}"


def _daemon() -> Findings:
    with contextlib.closing(rendezvous.connect()):  # Only starting one shows that it starts.
        described = daemon.describe()
    if described is None:
        yield "fault", say("daemon.unreachable", log=paths.log_file())
    elif described.version != __version__:
        yield "note", say("doctor.other_version", theirs=described.version, ours=__version__)
    else:
        running = say("daemon.running", version=described.version, pid=described.pid)
        yield "ok", say("doctor.daemon_works", running=running, log=paths.log_file())
    yield from _storage(paths.data_dir())


def _storage(folder: str) -> Findings:
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"trial")
    except OSError as error:
        yield "fault", say("doctor.unwritable", folder=folder, error=error.strerror)
        return
    if (free := shutil.disk_usage(folder).free // 10**6) < LOW_SPACE_MB:
        yield "note", say("doctor.low_space", folder=folder, free=free)
    else:
        yield "ok", say("doctor.writable", folder=folder)
