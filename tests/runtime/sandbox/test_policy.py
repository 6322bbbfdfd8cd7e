import os
import socket
import subprocess
import sys

from msgspec.structs import replace

from byway.runtime.sandbox import repositories
from byway.runtime.sandbox.mounts import Mounts, listening_sockets
from byway.runtime.sandbox.policy import Policy, command_environment, is_hidden
from byway.runtime.sandbox.programs import find_program
from tests.projects import Project
from tests.toolbox import put


def policy_in(folder):
    private = [str(put(folder / name / "keep", "").parent) for name in ("tmp", "cache", "output")]
    workspace = str(folder / "project")
    return Policy("bubblewrap", False, workspace, *private, (workspace,), (), (), (), (), ())


def test_a_digest_spells_out_the_main_rights(tmp_path):
    policy = policy_in(tmp_path)
    others = (replace(policy, writable=("/other",)), replace(policy, network=True))

    assert [p.digest[:4] for p in (policy, *others)] == ["w1b0", "r1b0", "w1b1"]


def test_secrets_are_known_by_name_or_by_the_login_in_a_url(tmp_path):
    harmless = {"REMOTE": "ssh://git@host/x", "MAIL": "me@host", "DOCS": "https://host/@me"}
    secret = {
        "Api_Key": "1",
        "https_proxy": "http://me:2@host",
        "INDEX": "https://3@host/simple",
        "REDIS_URL": "redis://:4@host",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "http.extraheader",
        "GIT_CONFIG_VALUE_0": "Authorization: 5",
    }
    project = Project(tmp_path)

    assert command_environment(project.config(**harmless, **secret)) == project.env | harmless


def test_hidden_files_are_found_through_links_and_skills_are_not_hidden(tmp_path):
    home, env = tmp_path / "home", {"HOME": str(tmp_path / "home")}
    put(tmp_path / "dotfiles/ssh/id", "key")
    put(home / ".npmrc", "registry=https://mirror.invalid")
    (home / ".ssh").symlink_to(tmp_path / "dotfiles/ssh")
    (tmp_path / "AGENTS.md").symlink_to(home / ".ssh/id")
    hidden = (
        "AGENTS.md",
        "dotfiles/ssh/id",
        "home/.config/byway/config.toml",
        "/proc/self/environ",
    )
    shown = ("home/.sshx", "home/.npmrc", "home/.config/byway/skills/a/SKILL.md")

    assert tuple(n for n in hidden + shown if is_hidden(str(tmp_path / n), env)) == hidden


def test_a_program_is_not_taken_from_where_the_model_can_write(tmp_path):
    project = Project(tmp_path).commit({"sub/file": ""})
    for folder in ("project/bin", "extra", "elsewhere", "safe"):
        put(tmp_path / folder / "tool", "").chmod(0o755)
    (project.root / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "inward").symlink_to(project.root / "bin")
    folders = ("project/bin", "project/link", "inward", "extra", "safe")
    env = project.env | {"PATH": ":".join(["", ".", *(str(tmp_path / f) for f in folders)])}

    found = find_program("tool", env, str(project.root / "sub"), [str(tmp_path / "extra")])

    assert found == str(tmp_path / "safe/tool")


def test_a_planted_git_pointer_names_nothing_else(tmp_path):
    put(tmp_path / "private/file", "")
    put(tmp_path / "a/.git", f"gitdir: {tmp_path}/private")
    put(tmp_path / "b/file", "").with_name(".git").symlink_to(tmp_path / "private")
    os.mkfifo(tmp_path / "a/.gitmodules")

    assert repositories.git_paths(str(tmp_path / "a")) == [str(tmp_path / "a/.git")]
    assert repositories.git_paths(str(tmp_path / "b")) == []
    assert repositories.declared(str(tmp_path / "a")) == [str(tmp_path / "a")]


def test_mounts_alone_can_hide_a_socket_even_inside_git(tmp_path):
    project = Project(tmp_path).commit({"file": ""})
    path = str(project.root / ".git/hooks/s")
    attempt = "import os, socket; print(os.access('.git/hooks', os.W_OK), end=' ');"
    attempt += "print(socket.socket(socket.AF_UNIX).connect_ex('.git/hooks/s') == 0)"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen()

        def run(sockets):
            policy = replace(policy_in(tmp_path), needed=(sys.prefix, sys.base_prefix))
            command = ["bwrap", "--cap-drop", "ALL", *Mounts(policy, sockets).arguments()]
            command += [sys.executable, "-ISc", attempt]
            return subprocess.check_output(command, cwd=project.root, text=True)

        assert run(()) == "False True\n"
        assert run(listening_sockets() & {path}) == "False False\n"
