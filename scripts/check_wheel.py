"""Build the wheel from the sdist, install it elsewhere, and run a turn and a side with it.

Usage, from the checkout: python -m scripts.check_wheel
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.scripted_model import ScriptedModel, Shell, Text
from scripts.set_up import install, must


def install_wheel(folder: Path) -> Path:
    must(sys.executable, "-m", "build", "--quiet", "--no-isolation", "--outdir", folder)
    (wheel,) = folder.glob("*.whl")
    # Constraints, not requirements: the wheel itself must name all that it needs.
    install(folder / "venv", "--constraint", "requirements/run.txt", wheel)
    return folder / "venv/bin/byway"


def converse(byway: Path, folder: Path, model: ScriptedModel) -> None:
    home, project = folder / "home", folder / "project"
    project.mkdir()
    (home / ".config/byway").mkdir(parents=True)
    (home / ".config/byway/config.toml").write_text(
        f'model = "local/scripted"\n[providers.local]\nbase_url = "{model.url}"\n'
    )

    def run(*arguments: str) -> str:
        env = {"HOME": str(home), "PATH": os.environ["PATH"]}
        return subprocess.check_output(
            [byway, *arguments], cwd=project, env=env, stdin=subprocess.DEVNULL, timeout=120
        ).decode()

    model.steps += [Shell("echo $((40 + 2)) > made.txt"), Text("Made."), Text("A lock.")]
    try:
        answers = run("exec", "make a file"), run("side", "what is a mutex?")
    finally:
        run("daemon", "stop")
    assert answers == ("Made.\n", "A lock.\n"), answers
    assert (project / "made.txt").read_text() == "42\n"


def main() -> None:
    # Not under /tmp, which the sandbox replaces.
    with tempfile.TemporaryDirectory(prefix="byway-wheel-", dir="/var/tmp") as scratch:
        byway = install_wheel(Path(scratch))
        with ScriptedModel() as model:
            converse(byway, Path(scratch), model)
    print("The installed wheel ran a turn and a side.")


if __name__ == "__main__":
    main()
