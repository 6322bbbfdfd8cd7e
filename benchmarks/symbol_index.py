"""Time /index on a copy of Python's standard library, its tests included.

Run it as `python -m benchmarks.symbol_index`.
"""

import shutil
import sysconfig

from benchmarks.large_repository import commit_all, scratch_user, timed
from byway.runtime.commands.complete import mention_choices
from byway.runtime.config import layers
from byway.runtime.symbols import build, lookup

NOT_SOURCE = ("site-packages", "__pycache__", "lib-dynload", "config-*")


def main() -> None:
    with scratch_user() as (project, env):
        shutil.copytree(
            sysconfig.get_path("stdlib"), project, ignore=shutil.ignore_patterns(*NOT_SOURCE)
        )
        commit_all(project, env)
        cwd, git = str(project), shutil.which("git")

        def refresh(label: str) -> None:
            with timed(label):
                built = build.refresh(cwd, env, git, lambda *_: None)
            print(f"  {built}")

        def look_up(label: str, name: str) -> None:
            with timed(label):
                assert lookup.definitions(cwd, name, env).startswith("argparse.py:")

        look_up("lookup with no index", "ArgumentParser")
        refresh("first build")
        look_up("lookup", "ArgumentParser")
        with open(project / "argparse.py", "a") as file:
            file.write("\ndef just_added(): ...\n")
        look_up("lookup after one edit", "just_added")
        refresh("refresh after one edit")
        config = layers.load(env, cwd)
        for label in ("first completion of a symbol", "next completion"):
            with timed(label):
                assert mention_choices("just_add", config)[0].label == "just_added"


if __name__ == "__main__":
    main()
