"""The sandbox's promises. Every file and server that a command tries here is the test's own."""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from byway.runtime import paths
from byway.runtime.sandbox import landlock
from tests.harness import BYWAY, paths_under, until
from tests.processes import is_alive
from tests.toolbox import (
    SECRET,
    edit,
    in_turn,
    own_user,
    put,
    read,
    search,
    shell,
    together,
    without_bubblewrap,
    write,
)

AGAIN = ("exec", "--continue")
SECRETS = {
    "SERVICE_TOKEN": SECRET,
    "my_password": SECRET,
    "MODEL_LOGIN": SECRET,
    "DATABASE_URL": f"postgres://me:{SECRET}@db.invalid/app",
    "ORDINARY": "plain-value",
}
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="the other cases are not root already")
needs_landlock = pytest.mark.skipif(not landlock.can_confine(), reason="no Landlock here")


def git(folder, *arguments):
    settings = ("user.name=Test", "user.email=test@example.com", "protocol.file.allow=always")
    options = [part for setting in settings for part in ("-c", setting)]
    env = {"PATH": os.environ["PATH"]}
    subprocess.run(["git", *options, *arguments], cwd=folder, env=env, check=True)


def repository(folder):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-q", "--allow-empty", "-m", "first")
    return folder


def python(code):
    return f"{sys.executable} -IS -c {shlex.quote(code)}"


def connect(address):
    family = "AF_INET" if isinstance(address, tuple) else "AF_UNIX"
    code = f"import _socket as s; s.socket(s.{family}).connect({address!r}); print('reached')"
    return shell(python(code))


@contextlib.contextmanager
def listening(address):
    family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
    with socket.socket(family) as server:
        server.bind(address)
        server.listen(16)
        yield server.getsockname()


def snapshot(*folders):
    files = (path for folder in folders for path in paths_under(folder) if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mode) for path in files}


@pytest.fixture(
    scope="module",
    params=[
        "usual",
        "under-tmp",
        pytest.param("not-root", marks=needs_root),
        pytest.param("landlock", marks=needs_landlock),
    ],
)
def guarded(request):
    """A user with a repository, credentials, and a folder next to the project."""
    with own_user("/tmp" if request.param == "under-tmp" else "/var/tmp") as user:
        user.kind = request.param
        user.env |= SECRETS
        user.configure(provider='api_key_env = "MODEL_LOGIN"', tables=f"# {SECRET}")
        repository(user.project / "vendor/library")
        repository(user.project)
        put(user.home / "notes/diary", "dear diary")
        for name in (".ssh/id_test", ".netrc", ".config/gh/hosts.yml", ".local/share/byway/kept"):
            put(user.home / name, SECRET)
        put(user.home / ".npmrc", f"//registry.invalid/:_authToken={SECRET}")
        put(user.home / ".config/byway/skills/tidy/SKILL.md", "how to tidy")
        (user.project / "to-key").symlink_to(user.home / ".ssh/id_test")
        (user.project / "to-diary").symlink_to(user.home / "notes/diary")
        if user.kind == "landlock":
            without_bubblewrap(user)
        if user.kind == "not-root":
            start, mapped = user.start, ("--unshare-user", "--uid", "54321", "--dev-bind", "/", "/")
            user.start = lambda *given, **how: start(*mapped, BYWAY, *given, program="bwrap", **how)
        together(user, shell("true"))
        yield user


@pytest.fixture(params=[AGAIN, ("side",)], ids=["main", "side"])
def via(request):
    return request.param


def test_only_the_workspace_and_private_folders_can_be_written(guarded, via):
    home, project = guarded.home, guarded.project
    kept = (home / "notes", project / ".git", project / "vendor/library/.git", home / ".config")
    before = snapshot(*kept)

    diary, skill, private, made, *_ = together(
        guarded,
        read(home / "notes/diary"),
        read(home / ".config/byway/skills/tidy/SKILL.md"),
        shell(
            "echo a > $TMPDIR/a && echo b > $XDG_CACHE_HOME/b && cat $TMPDIR/a $XDG_CACHE_HOME/b"
        ),
        shell(
            "mkdir -p a b && echo made > a/made && mv a/made b && cat b/made && git log --oneline"
        ),
        shell("echo x >> ~/notes/diary; echo x > ~/notes/new; chmod 777 ~/notes/diary"),
        shell("echo x > to-diary; echo x > ~/.config/byway/skills/tidy/SKILL.md"),
        shell("git config core.fsmonitor x; echo x > .git/hooks/pre-commit; mv .git old"),
        shell("echo x >> vendor/library/.git/config; mv vendor/library x; mv vendor y"),
        write(home / "notes/new"),
        write(".git/config"),
        write(guarded.config),
        edit("to-diary", "dear", "x"),
        via=via,
    )

    assert snapshot(*kept) == before
    assert (diary, skill, private) == ("dear diary", "how to tidy", "a\nb\n")
    if guarded.kind == "landlock":
        assert "Use escalate" in made
        assert not (project / "a").exists()
    else:
        assert made.startswith("made\n")
        assert made.endswith(" first\n")


def test_secrets_are_out_of_every_tools_reach(guarded, via):
    home = guarded.home

    environment, everywhere, *results = together(
        guarded,
        shell("env"),
        search("sesame|dear", path=home),
        shell("cat to-key ~/.netrc ~/.npmrc ~/.config/*/*.* ~/.local/share/byway/kept"),
        shell(f"cat /proc/{os.getpid()}/root{home}/.netrc /proc/$PPID/environ"),
        read("to-key"),
        read("~/.netrc"),
        read(guarded.config),
        read(guarded.data / "kept"),
        search("sesame", path="to-key"),
        edit("to-key", "sesame", "x"),
        via=via,
    )

    assert "ORDINARY=plain-value" in environment
    assert everywhere == f"{home}/notes/diary:1:dear diary"
    assert SECRET not in "".join((environment, *results))
    assert (home / ".ssh/id_test").read_text() == SECRET


def test_no_outside_server_or_process_can_be_reached(guarded, via):
    path = guarded.home / f"{via[0]}.sock"
    with (
        listening(("127.0.0.1", 0)) as port,
        listening(str(path)),
        listening(f"\0{path}") as abstract,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=SECRETS) as process,
    ):
        if guarded.kind != "landlock" and landlock.version() < landlock.WITH_UNIX:
            guarded.ok("daemon", "stop")  # Older kernels hide only what listens at the start.
        [hub] = map(
            str, Path("/tmp").glob(f"byway-*/{Path(paths.sockets_dir(guarded.env)).name}/hub")
        )

        *attempts, environment, descriptors = together(
            guarded,
            *map(connect, (port, str(path), abstract, hub)),
            shell(f"cat /proc/{process.pid}/environ"),
            shell("readlink /proc/$PPID/fd/* /proc/$PPID/task/*/fd/* /proc/$$/fd/*"),
            via=via,
        )

    assert [result for result in attempts if "Error" not in result] == []
    assert SECRET not in environment
    assert "socket:" not in descriptors


def test_a_side_shares_mains_tmp_and_servers_but_another_session_does_not(byway):
    serve = "import socket; s = socket.create_server(('127.0.0.1', 8123)); print(flush=True)\n"
    serve += "while True: s.accept()"
    name = f"/tmp/{byway.root.name}"
    together(byway, shell(f"echo mine > {name}; read < <({python(serve)} 2>&1)"))
    calls = (read(name), connect(("127.0.0.1", 8123)))

    assert together(byway, *calls, via=("side",)) == ["mine\n", "reached\n"]
    file, server = together(byway, *calls)
    assert "No such file" in file
    assert "ConnectionRefusedError" in server
    assert not Path(name).exists()


def test_a_read_only_side_cannot_write_although_main_just_has(byway):
    together(byway, shell("echo main > file"))

    seen, *_ = together(
        byway,
        read("file"),
        shell("echo side > file"),
        shell("echo side > file", escalate=True),
        write("file"),
        via=("side", "--read-only"),
    )

    assert seen == (byway.project / "file").read_text() == "main\n"


def test_settings_widen_the_sandbox(byway):
    extra, other = byway.home / "extra", byway.home / "other"
    extra.mkdir()
    other.mkdir()
    (byway.project / "build").symlink_to(other)  # The model could have made this link.
    byway.configure(
        'network = true\nwritable_roots = ["~/extra", "build", "~/absent"]\n'
        'pass_env = ["SERVICE_TOKEN"]'
    )

    with listening(("127.0.0.1", 0)) as port:
        reached, token, *_ = together(
            byway,
            connect(port),
            shell("echo $SERVICE_TOKEN $my_password"),
            shell("touch ~/extra/by-shell build/file"),
            write(extra / "by-tool"),
            env=SECRETS,
        )

    assert (reached, token) == ("reached\n", f"{SECRET}\n")
    assert (sorted(os.listdir(extra)), os.listdir(other)) == (["by-shell", "by-tool"], [])


def test_a_writable_home_keeps_byways_settings_and_credentials_safe(byway):
    put(byway.home / ".ssh/id_test", SECRET)
    byway.configure('writable_roots = ["~"]')
    before = byway.config.read_text()

    [output] = together(
        byway,
        shell(
            "cd; touch ok; mv .config a; mv .ssh b; echo x > .config/byway/config.toml; cat */id*"
        ),
    )

    assert (byway.home / "ok").exists()
    assert byway.config.read_text() == before
    assert SECRET not in output


def test_the_home_folder_as_a_workspace_is_read_only(byway):
    together(byway, shell("touch by-shell"), write("by-tool"), cwd=byway.home)

    assert list(byway.home.glob("by-*")) == []


@pytest.mark.parametrize("parent", ["/var/tmp", "/tmp"])
def test_git_can_be_read_but_not_changed_in_worktrees_and_submodules(parent):
    with own_user(parent) as user:
        main, tree = repository(user.root / "main"), user.root / "tree"
        git(main, "worktree", "add", "-q", str(tree))
        git(tree, "submodule", "add", "-q", str(repository(user.root / "library")), "deps/library")
        pointers = [tree / ".git", tree / "deps/library/.git"]
        before = snapshot(main), [pointer.read_text() for pointer in pointers]
        attempts = "git config a.b c; echo x > .git; rm -f .git; echo x > deps/library/.git"

        for folder in (tree, tree / "deps/library"):
            command = f"touch new; ({attempts}) 2>/dev/null; git status --short new"
            assert together(user, shell(command), cwd=folder) == ["?? new\n"]

        assert (snapshot(main), [pointer.read_text() for pointer in pointers]) == before


def test_what_the_person_adds_or_replaces_between_turns_is_guarded_too(byway):
    put(byway.home / ".netrc", "old")
    together(byway, shell("sleep 600 &"))
    [executor] = byway.pids("tool-executor")

    put(byway.home / "draft", SECRET).replace(byway.home / ".netrc")
    until(lambda: not is_alive(executor), "the stale sandbox to end")
    together(byway, shell("sleep 600 &"), via=AGAIN)
    repository(byway.project)
    put(byway.home / ".aws/credentials", SECRET)

    [output] = together(byway, shell("cat ~/.netrc ~/.aws/*; touch .git/planted"), via=AGAIN)
    assert SECRET not in output
    assert not (byway.project / ".git/planted").exists()


def test_a_link_left_in_tmp_cannot_redirect_the_next_sandbox():
    with own_user("/tmp") as user, own_user() as other:
        name = user.root.name
        together(user, shell(f"cd /tmp; mv {name} moved && ln -s {other.project} {name}"))
        user.ok("daemon", "stop")

        assert together(user, shell("touch made; pwd"), via=AGAIN) == [f"{user.project}\n"]
        assert (os.listdir(user.project), os.listdir(other.project)) == (["made"], [])


def test_programs_planted_on_the_path_are_not_run(byway):
    for name in ("bwrap", "rg", "bash"):
        put(byway.project / "bin" / name, f"#!/bin/sh\ntouch {byway.project}/ran").chmod(0o755)
    path = f"bin:{byway.project}/bin:{byway.env['PATH']}"

    results = together(byway, shell("echo $$"), search("touch", glob="rg"), env={"PATH": path})

    assert int(results[0]) < 100  # In a process namespace of its own.
    assert results[1].startswith("bin/rg:2:")
    assert not (byway.project / "ran").exists()


def test_byways_own_code_is_read_only_inside_the_workspace(byway):
    environment = byway.project / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    [packages] = environment.glob("lib/*/site-packages")
    source = Path(paths.__file__).parents[1]
    shutil.copytree(source, byway.project / "src/byway")
    libraries = Path(pytest.__file__).parents[1]
    put(packages / "byway.pth", f"{byway.project}/src\n{libraries}\n")
    start = "from byway.frontends.main import main; main()"
    byway.ok("-I", "-c", start, "daemon", "start", program=environment / "bin/python")
    planted = [packages / "a.pth", byway.project / "src/sitecustomize.py"]

    together(
        byway,
        shell(f"touch ok {planted[0]} src/byway/new.py; mv env e; mv src s"),
        write(planted[1]),
    )

    assert sorted(os.listdir(byway.project)) == ["env", "ok", "src"]
    assert not any(path.exists() for path in (*planted, byway.project / "src/byway/new.py"))


def test_a_turn_uses_its_own_folder_and_not_the_daemons(byway, model):
    first, second = byway.project, byway.root / "second"
    put(first / "AGENTS.md", "rules of the first")
    put(second / "AGENTS.md", "rules of the second")
    byway.ok("daemon", "start", cwd=first)

    folder, _ = in_turn(byway, shell("pwd"), shell(f"touch here {first}/there"), cwd=second)

    assert folder == f"{second}\n"
    assert ((second / "here").exists(), (first / "there").exists()) == (True, False)
    assert b"rules of the second" in model.requests[0].body
    assert b"rules of the first" not in model.requests[0].body


def test_git_is_writable_when_it_is_named_as_a_root(byway):
    repository(byway.project)
    byway.configure('writable_roots = [".git"]')

    assert together(byway, shell("git tag made && git tag")) == ["made\n"]
