import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from byway.runtime.tools import shell
from byway.runtime.tools.context import Context
from byway.runtime.tools.jobs import Job
from byway.runtime.tools.output import HEAD_BYTES, KEPT_FILES, TAIL_BYTES, Output
from tests.harness import PATIENCE


class OwnJobs:
    """Waits for its own children alone. The real `Jobs` would collect all of pytest's."""

    def start(self, _owner, command, cwd, env):
        output, sink = os.pipe()
        process = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
        )
        os.close(sink)
        job = Job(process.pid, 0, output)
        threading.Thread(target=lambda: job.finish(process.wait())).start()
        return job


def test_what_a_process_substitution_prints_after_bash_exits_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "LINGER_SECONDS", PATIENCE)
    env, folder = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}, str(tmp_path)
    context = Context("main", folder, env, {}, None, OwnJobs(), folder, print)

    result = shell.run(shell.Arguments("echo late > >(sleep 0.01; cat)"), context)

    assert result.output == "late\n"


def test_commands_that_overflow_at_once_each_get_their_file(tmp_path):
    def overflow(_):
        output = Output(str(tmp_path))
        output.add(b"x" * 2 * (HEAD_BYTES + TAIL_BYTES))
        return output.finish()

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(overflow, range(20 * KEPT_FILES)))

    assert [result for result in results if not re.search(r"/\w+\.log", result)] == []
    overflow("alone")
    assert len(list(tmp_path.iterdir())) == KEPT_FILES
