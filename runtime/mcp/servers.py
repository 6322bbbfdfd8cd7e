"""Which MCP servers are configured, and exactly how each is to be started."""

import json
import os
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from byway.runtime import paths, plugins, wire, workspace
from byway.runtime.config import layers, spelling, trust
from byway.runtime.config.layers import Config
from byway.runtime.environment import EDITOR_SERVERS
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.mcp import placement

FILE = ".mcp.json"
MAX_SERVERS = 100
NETWORK_VARIABLES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy", "NODE_EXTRA_CA_CERTS"),
)
INHERITED = ("HOME", "LOGNAME", "SHELL", "TERM", "USER", "LANG", "LC_ALL", "TMPDIR")
REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
# What other programs write in the same file.
SYNONYMS = {"serverurl": "url", "httpurl": "url", "transport": "type"}
HTTP_TYPES = ("streamable-http", "streamable_http", "streamablehttp")

Table = dict[str, Any]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]


class OAuth(wire.Value, frozen=True, forbid_unknown_fields=True):
    """For a service that does not let a client register itself."""

    issuer: str = ""
    client_id: str = ""
    client_secret: str = ""
    client_metadata_url: str = ""
    callback_port: Annotated[int, msgspec.Meta(ge=0, le=65_535)] = 0


class Spec(wire.Value, frozen=True, forbid_unknown_fields=True):
    """A table under [mcp], or an entry of .mcp.json."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    type: Literal["", "stdio", "http", "sse"] = ""
    oauth: OAuth = OAuth()
    enabled: bool = True
    startup_timeout: Seconds = 60
    tool_timeout: Seconds = 300

    @property
    def target(self) -> str:
        import shlex  # Only for showing.

        return self.url or shlex.join((self.command, *self.args))


class Entry(wire.Value, frozen=True):
    """A server as it is written down."""

    spec: Spec
    source: str  # A file, or a layer's name.
    folder: str  # What its relative paths start from.


class Server(wire.Value, frozen=True):
    """A server with its variables filled in. It may hold secrets, so it is never stored."""

    name: str
    spec: Spec
    inherited: dict[str, str] = {}
    secrets: tuple[str, ...] = ()
    unset: tuple[str, ...] = ()  # Variables that it needs and the environment lacks.

    @property
    def fingerprint(self) -> str:
        """Leaves out what is inherited: another terminal's PATH is no reason for a restart."""
        return trust.digest(wire.dumps((self.name, self.spec)))

    def redact(self, text: str) -> str:
        from byway.runtime.config.secrets import without  # Only a failure needs its patterns.

        return without(text, self.secrets)


def files(config: Config) -> Iterator[tuple[str, bytes]]:
    """Yield each .mcp.json that there is, accepted or not: the plugins', then the project's."""
    for folder in (*plugins.installed().values(), workspace.root(config.cwd)):
        path = os.path.join(folder, FILE)
        if (content := layers.read_bytes(path)).strip():
            yield path, content


def configured(config: Config) -> dict[str, Entry]:
    """Merge the accepted files and then the layers. Raises Misuse, naming the file and the key."""
    found: dict[str, Entry] = {}
    for path, content in files(config):
        if trust.is_accepted(path, content):
            found |= entries_of(path, content)
    switches: dict[str, bool] = {}  # They hold whichever source defines the server.
    for source, name, table in _tables(config):
        if "enabled" in table:
            switches[name] = _convert(source, name, table).enabled
        if "command" in table or "url" in table:
            # Never merged: a project's address must not be sent the person's own headers.
            found[name] = Entry(check(source, name, table), source, config.cwd)
        elif name in found:
            merged = _overlay(msgspec.to_builtins(found[name].spec), table)
            found[name] = replace(found[name], spec=check(source, name, merged))
        elif table.keys() != {"enabled"}:  # A switch alone may be for another project.
            check(source, name, table)
    for name in switches.keys() & found.keys():
        found[name] = replace(found[name], spec=replace(found[name].spec, enabled=switches[name]))
    if len(found) > MAX_SERVERS:
        raise Misuse(say("mcp.too_many_servers", limit=MAX_SERVERS))
    return dict(sorted(found.items()))


def _tables(config: Config) -> Iterator[tuple[str, str, Table]]:
    for source, layer in config.layers.items():
        for name, table in layer.get("mcp", {}).items():
            yield source, name, {spelling.plain(key): value for key, value in table.items()}
    if given := config.env.get(EDITOR_SERVERS):
        for name, table in parse(EDITOR_SERVERS, given).items():
            yield EDITOR_SERVERS, name, table


def _overlay(weaker: Table, stronger: Table) -> Table:
    nested = (k for k, v in stronger.items() if type(v) is type(weaker.get(k)) is dict)
    return weaker | stronger | {key: weaker[key] | stronger[key] for key in nested}


def entries_of(path: str, content: bytes) -> dict[str, Entry]:
    layers.check_size(path, content)
    tables = parse(path, content).items()
    return {name: Entry(check(path, name, t), path, os.path.dirname(path)) for name, t in tables}


def parse(source: str, content: bytes | str) -> dict[str, Table]:
    """Read the .mcp.json form into tables as they would stand under [mcp]."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Misuse(say("config.invalid", source=source, error=error)) from None
    if isinstance(document, dict):
        names = (key for key in document if _plain(key) in ("mcpservers", "servers"))
        bare = {key: value for key, value in document.items() if key != "$schema"}
        document = next((document[key] or {} for key in names), bare)
    if not (isinstance(document, dict) and all(isinstance(e, dict) for e in document.values())):
        raise Misuse(say("config.invalid", source=source, error=say("mcp.bad_shape")))
    return {name: _table_of(entry) for name, entry in document.items()}


def _plain(key: str) -> str:
    return key.strip().lower().replace("_", "").replace("-", "")


def _known(entry: Table, kind: type[wire.Value]) -> Table:
    """Keep our keys, however they are spelt. The rest are other programs'."""
    fields = {_plain(field): field for field in kind.__struct_fields__} | SYNONYMS
    return {fields[_plain(k)]: v for k, v in entry.items() if _plain(k) in fields and v is not None}


def _table_of(entry: Table) -> Table:
    table = _known(entry, Spec)
    if isinstance(kind := table.get("type"), str):
        table["type"] = "http" if kind.lower() in HTTP_TYPES else kind.lower()
    if isinstance(table.get("oauth"), dict):
        table["oauth"] = _known(table["oauth"], OAuth)
    if disabled := entry.get("disabled"):
        table["enabled"] = disabled in ("false", "False")
    return table


def _text(value: object) -> object:
    """Let a port or a flag go without quotes where only text can be meant."""
    return json.dumps(value) if isinstance(value, int | float) else value


def _convert(source: str, name: str, table: Table) -> Spec:
    table = dict(table)
    if isinstance(table.get("args"), list):
        table["args"] = [_text(word) for word in table["args"]]
    for key in ("env", "headers"):
        if isinstance(table.get(key), dict):
            table[key] = {k: _text(v) for k, v in table[key].items()}
    try:
        return msgspec.convert(table, Spec, strict=False)
    except msgspec.ValidationError as error:
        raise _misuse(source, name, str(error).replace("`$.", "`")) from None


def _misuse(source: str, name: str, error: str) -> Misuse:
    return Misuse(say("mcp.invalid", source=source, name=name, error=error))


def check(source: str, name: str, table: Table) -> Spec:
    spec = _convert(source, name, table)
    if not (name.strip() and name.isprintable()):
        raise _misuse(source, repr(name), say("mcp.bad_name"))
    if bool(spec.command) == bool(spec.url):
        raise _misuse(source, name, say("mcp.command_or_url"))
    if spec.url and not spec.url.lower().startswith(("http://", "https://", "${")):
        raise _misuse(source, name, say("mcp.bad_url"))
    return spec


def resolve(name: str, entry: Entry, config: Config) -> Server:
    """Fill in ${VARIABLES} from the environment of the frontend that sent the turn."""
    spec, home = entry.spec, paths.home(config.env)
    places = dict.fromkeys(("PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"), entry.folder)
    places |= {"workspaceFolder": config.cwd, "HOME": home}
    secrets: set[str] = set()
    unset: set[str] = set()

    def value_of(match: re.Match[str]) -> str:
        variable, default = match.groups()
        if variable in places:
            return places[variable]
        if variable not in config.env and default is None:
            unset.add(variable)
        secrets.add(config.env.get(variable, ""))
        return config.env.get(variable) or default or ""

    def fill(text: str) -> str:
        if entry.source == EDITOR_SERVERS:
            return text
        return REFERENCE.sub(value_of, home + text[1:] if text[:2] in ("~", "~/") else text)

    oauth = spec.oauth
    spec = replace(
        spec,
        command=fill(spec.command),
        args=tuple(map(fill, spec.args)),
        env={key: fill(value) for key, value in spec.env.items()},
        cwd=fill(spec.cwd),
        url=fill(spec.url),
        headers={key: fill(value) for key, value in spec.headers.items()},
        oauth=replace(
            oauth, client_id=fill(oauth.client_id), client_secret=fill(oauth.client_secret)
        ),
    )
    secrets |= {*spec.env.values(), *spec.headers.values(), spec.oauth.client_secret}
    passed = (*INHERITED, *NETWORK_VARIABLES, *config.settings.pass_env)
    inherited = {key: config.env[key] for key in passed if key in config.env}
    if spec.command:
        spec = _placed(spec, entry, config)
        inherited["PATH"] = placement.search_path(spec.cwd, config)
    return Server(name, spec, inherited, tuple(sorted(secrets)), tuple(sorted(unset)))


def _placed(spec: Spec, entry: Entry, config: Config) -> Spec:
    if spec.cwd or entry.source not in (paths.config_file(config.env), EDITOR_SERVERS):
        return replace(spec, cwd=os.path.normpath(os.path.join(entry.folder, spec.cwd)))
    command = os.path.join(entry.folder, spec.command) if "/" in spec.command else spec.command
    args = tuple(placement.anchored(word, entry.folder) for word in spec.args)
    return replace(spec, command=command, args=args, cwd=placement.neutral_folder())


def enabled(config: Config) -> tuple[Server, ...]:
    entries = configured(config).items()
    return tuple(resolve(name, entry, config) for name, entry in entries if entry.spec.enabled)
