import re
from concurrent.futures import ThreadPoolExecutor

from byway.runtime.tools.output import HEAD_BYTES, KEPT_FILES, TAIL_BYTES, Output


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
