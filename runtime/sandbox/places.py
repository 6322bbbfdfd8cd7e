"""Questions about paths: what is secret, what is Byway's own code, and what lies inside what."""

import os
import pwd
import sys
from collections.abc import Iterable
from functools import cache

from byway.runtime import paths, shipped

HOME_CREDENTIALS = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".pki", "Library/Keychains"),
    *(".aws", ".azure", ".kube", ".docker", ".oci", ".vault-token", ".terraform.d"),
    *(".netrc", ".git-credentials", ".pgpass", ".my.cnf", ".pypirc", ".gem/credentials"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".cache/huggingface/token"),
    *(".codex", ".claude/.credentials.json", ".mozilla"),
)
CONFIG_CREDENTIALS = (
    *("gcloud", "gh", "glab-cli", "hub", "git/credentials", "op", "rclone", "sops"),
    *("google-chrome", "chromium"),
)
SYSTEM_CREDENTIALS = ("/etc/shadow", "/etc/shadow-", "/etc/ssl/private", "/run/secrets")
# These also name registries, without which builds fail, so they are hidden only with a login.
REGISTRY_SETTINGS = (".npmrc", ".yarnrc.yml")
LOGIN_WORDS = (b"_auth", b"_password", b"npmAuth")


def is_within(path: str, folder: str) -> bool:
    """Compare two normalised paths. A folder is within itself."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_within_any(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def ancestors(path: str) -> list[str]:
    """Return the folders above an absolute path, nearest first."""
    found = []
    while path != (path := os.path.dirname(path)):
        found.append(path)
    return found


def real_path(path: str, cwd: str, env: paths.Env) -> str:
    if path == "~" or path.startswith("~/"):
        path = paths.home(env) + path[1:]
    return os.path.realpath(os.path.join(cwd, path))


def own_folders(env: paths.Env) -> tuple[str, ...]:
    """Return Byway's folders, both the daemon's and those that the sender's environment names."""
    daemons = (paths.data_dir(), paths.state_dir(), paths.sockets_root())
    senders = (paths.data_dir(env), paths.state_dir(env), paths.cache_dir(env))
    return (*daemons, *senders, paths.config_dir(env))


def skill_folders(env: paths.Env) -> tuple[str, ...]:
    """Return where the person's own skills are. The model reads them with its tools."""
    personal = f"{paths.home(env)}/.agents/skills"
    return (f"{paths.config_dir(env)}/skills", personal, f"{paths.data_dir()}/plugins")


def hidden_paths(env: paths.Env) -> tuple[str, ...]:
    """Return the real paths that no tool may read. Most of them do not exist."""
    homes = {paths.home(env), _account_home()} - {""}
    configs = {os.path.dirname(paths.config_dir(env)), *(f"{home}/.config" for home in homes)}
    settings = (f"{home}/{name}" for home in homes for name in REGISTRY_SETTINGS)
    named = (
        *own_folders(env),
        f"{paths.config_dir(env)}/config.toml",  # Often a link into a repository of dotfiles.
        *SYSTEM_CREDENTIALS,
        *(f"{home}/{name}" for home in homes for name in HOME_CREDENTIALS),
        *(f"{config}/{name}" for config in configs for name in CONFIG_CREDENTIALS),
        *filter(_holds_login, settings),
    )
    real_folder = cache(os.path.realpath)  # They share a few folders, and this runs every turn.
    return tuple(
        sorted(
            {
                os.path.realpath(path)
                if os.path.islink(path)
                else os.path.join(real_folder(os.path.dirname(path)), os.path.basename(path))
                for path in named
            }
        )
    )


def _account_home() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:  # Containers run as users that have no entry.
        return ""


def _holds_login(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        content = file.read()
    return any(word in content for word in LOGIN_WORDS)


@cache
def own_code() -> tuple[str, ...]:
    """Return what Byway runs unconfined. An editable install links to its parts one by one."""
    package = os.path.dirname(shipped.FOLDER)
    parts = (entry.path for entry in os.scandir(package) if entry.is_symlink())
    environment = [sys.prefix] if sys.prefix != sys.base_prefix else []
    interpreter = (sys.executable, os.path.dirname(os.__file__), *environment)
    return tuple(sorted(map(os.path.realpath, {os.path.dirname(package), *parts, *interpreter})))


def output_dir(session: str) -> str:
    """Return the folder for long output. It has the same path inside the sandbox and outside."""
    return os.path.realpath(os.path.join(paths.session_dir(session), "output"))
