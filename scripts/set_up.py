"""Get what scripts/run or scripts/test needs. It uses the standard library alone.

Usage: set_up.py run|test FINGERPRINT
"""

import fcntl
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV, TOOLS, PINS = ROOT / ".venv", ROOT / ".tools", ROOT / "requirements"
PYTHON = VENV / "bin/python"
NODE_MAJOR = 22

# Programs, with the packages that hold them.
TO_RUN = {"bwrap": "bubblewrap", "rg": "ripgrep"}
TO_TEST = TO_RUN | {"tmux": "tmux"}
TO_TEST_SSH = {"ssh": "openssh-client", "sshd": "openssh-server"}

INSTALLERS = {
    "apt-get": "apt-get update -qq; DEBIAN_FRONTEND=noninteractive "
    "apt-get install -qq --no-install-recommends",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --needed --noconfirm",
    "zypper": "zypper install -y",
}
OTHER_NAMES = {
    "dnf": {"openssh-client": "openssh-clients"},
    "pacman": {"openssh-client": "openssh", "openssh-server": "openssh"},
    "zypper": {"openssh-client": "openssh-clients"},
}


def succeeds(*command: str | Path, quietly: bool = False) -> bool:
    try:
        return subprocess.run(command, capture_output=quietly, check=False).returncode == 0
    except OSError:
        return False


def must(*command: str | Path) -> None:
    if not succeeds(*command):
        sys.exit(f"Set-up stopped, because this failed: {shlex.join(map(str, command))}")


def ask(question: str) -> bool | None:
    """Return the person's answer, or None if there is no terminal to ask on."""
    try:
        with open("/dev/tty", "r+b", buffering=0) as terminal:
            terminal.write(f"{question} [y/N] ".encode())
            return terminal.readline().strip().lower() in (b"y", b"yes")
    except OSError:
        return None


def install_packages(packages: list[str], caution: str = "") -> bool:
    """Install system packages. Root is asked only when there is a caution."""
    manager = next(filter(shutil.which, INSTALLERS), None)
    if manager is None:
        print(f"Please install: {' '.join(packages)}")
        return False
    names = " ".join(sorted({OTHER_NAMES.get(manager, {}).get(name, name) for name in packages}))
    command = ["sh", "-c", f"{INSTALLERS[manager]} {names}"]
    question = f"Install {names} with {manager}{caution}?"
    if os.geteuid() == 0:
        agreed = not caution or ask(question) is not False
    else:
        command.insert(0, "sudo")
        agreed = bool(shutil.which("sudo") and ask(f"{question} It needs sudo."))
    if agreed:
        print(f"Installing {names}")
    if agreed and succeeds(*command):
        return True
    print(f"Not installed: {names}. To do it later: {shlex.join(command)}")
    return False


def get_programs(programs: dict[str, str], caution: str = "") -> bool:
    path = f"{os.environ.get('PATH', '')}:/usr/sbin"
    missing = [package for name, package in programs.items() if not shutil.which(name, path=path)]
    return not missing or install_packages(missing, caution)


def install(venv: Path, *wanted: str | Path) -> None:
    """Install Python packages, with bytecode, making the environment first if need be."""
    uv, python = shutil.which("uv"), venv / "bin/python"
    if not uv and not importlib.util.find_spec("ensurepip"):  # Debian packages it apart.
        package = f"python{sys.version_info.major}.{sys.version_info.minor}-venv"
        if not install_packages([package]):
            sys.exit(f"Set-up needs either {package} or uv.")
    if not is_usable(venv):
        must(sys.executable, "-I", "-m", "venv", "--clear", "--without-pip", venv)
    if uv:
        must(uv, "pip", "install", "--quiet", "--python", python, "--compile-bytecode", *wanted)
        return
    if not succeeds(python, "-I", "-m", "pip", "--version", quietly=True):
        succeeds(python, "-I", "-m", "ensurepip", quietly=True)
        # An older pip writes a `byway` that imports re, and setuptools runs code at every start.
        succeeds(python, "-I", "-m", "pip", "install", "pip>=25.2", quietly=True)
        succeeds(python, "-I", "-m", "pip", "uninstall", "--yes", "setuptools", quietly=True)
    must(python, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *wanted)


def is_usable(venv: Path) -> bool:
    """Whether its Python starts, and it has not been moved: its scripts hold its path."""
    starts = succeeds(venv / "bin/python", "-I", "-c", "", quietly=True)
    activate = venv / "bin/activate"
    return starts and activate.exists() and os.fsencode(venv) in activate.read_bytes()


def install_byway(pins: Path) -> None:
    print(f"Installing Byway's Python packages in {VENV}")
    install(VENV, "--no-deps", "--requirement", pins, "--editable", ".")
    # The sandbox cannot write bytecode, and would compile on every start.
    must(PYTHON, "-I", "-m", "compileall", "-q", "src", "runtime", "actors", "frontends")


def get_node() -> bool:
    """Make .tools/node/bin/node a new enough Node.js, from the PATH or from conda-forge."""
    folder = TOOLS / "node"
    check = f"process.exit(parseInt(process.versions.node) < {NODE_MAJOR} ? 1 : 0)"
    if succeeds(folder / "bin/node", "-e", check, quietly=True):
        return True
    shutil.rmtree(folder, ignore_errors=True)
    if succeeds("node", "-e", check, quietly=True):
        (folder / "bin").mkdir(parents=True)
        for name in ("node", "npm"):
            (folder / "bin" / name).symlink_to(shutil.which(name) or "missing")
        return True
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if conda is None:
        return False
    print(f"Installing Node.js in {folder}")
    channel = ("--override-channels", "--channel", "conda-forge")
    return succeeds(conda, "create", "-qy", "--prefix", folder, *channel, "nodejs=24")


def get_node_programs() -> bool:
    """Install the other ends of the ACP and MCP tests in .tools/node_modules/.bin."""
    packages, stamp = (PINS / "npm.txt").read_text(), TOOLS / "npm.txt"
    if not get_node():
        return False
    if not holds(stamp, packages):
        os.environ["PATH"] = f"{TOOLS}/node/bin:{os.environ['PATH']}"
        quiet = ("--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error")
        options = ("--prefix", TOOLS, "--ignore-scripts", *quiet)
        if not succeeds("npm", "install", *options, *packages.split()):
            return False
        stamp.write_text(packages)
    return True


def holds(stamp: Path, text: str) -> bool:
    return stamp.exists() and stamp.read_text() == text


def set_up(purpose: str, fingerprint: str) -> None:
    if purpose == "test":
        if not get_programs(TO_TEST):
            sys.exit("The tests need those programs.")
        if not get_programs(TO_TEST_SSH, " (your system may then start an SSH server)"):
            print("The tests of remote use will be skipped.")
        if not get_node_programs():
            print(f"The tests that need Node.js {NODE_MAJOR} and npm will be skipped.")
    elif not get_programs(TO_RUN):
        print("Byway will start all the same. `byway doctor` says what is affected.")
    stamp = VENV / f"set-up-{purpose}"
    if not (holds(stamp, fingerprint) and PYTHON.exists()):
        install_byway(PINS.relative_to(ROOT) / f"{purpose}.txt")
        stamp.write_text(fingerprint)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    os.chdir(ROOT)  # The caller's folder may have settings of its own for uv or npm.
    try:
        fcntl.flock(os.open(PINS, os.O_RDONLY), fcntl.LOCK_EX)  # Two terminals may start at once.
        set_up(sys.argv[1], f"{sys.argv[2]}\n")
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"Set-up stopped: {error}")
