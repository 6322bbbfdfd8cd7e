"""A folder of someone's files, for tests of the parts that read and restore them."""

import os
import subprocess

from byway.runtime.config import layers


class Project:
    def __init__(self, parent, name="project"):
        self.root = parent / name
        self.root.mkdir(exist_ok=True)
        self.home = parent / "home"
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"]}

    def config(self, folder="", **env):
        return layers.load(self.env | env, str(self.root / folder))

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def git(self, *arguments, check=True):
        who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        return subprocess.run(
            ["git", *who, *arguments], cwd=self.root, env=self.env, check=check, capture_output=True
        ).stdout.decode()

    def commit(self, files):
        self.write(files).git("init", "-qb", "main")
        self.git("add", "-f", "--", *files)
        self.git("commit", "-qm", "Add files")
        return self

    def files(self, folder=""):
        """Return each file's bytes, or each link's target, leaving out nested .git folders."""
        top = self.root / folder
        return {
            str(path.relative_to(top)): os.readlink(path)
            if path.is_symlink()
            else path.read_bytes()
            for path in top.rglob("*")
            if (path.is_symlink() or path.is_file()) and ".git" not in path.relative_to(top).parts
        }
