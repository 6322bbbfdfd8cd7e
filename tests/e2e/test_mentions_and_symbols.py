from benchmarks.scripted_model import Calls, Shell, Text
from byway.runtime.protocol.requests import Complete
from tests.frontend import Frontend
from tests.harness import messages, tool_results
from tests.projects import Project

SOURCE = "import os\n\ndef launch():\n    return 'liftoff'\n\nUNRELATED = 1\n"


def test_a_mentioned_file_reaches_the_model_and_a_missing_one_is_named(byway, model):
    Project(byway.root).write({"мои заметки.txt": "buy milk\n"})

    done = byway.run("exec", 'read @"мои заметки.txt" and @gone.txt.')

    assert "@gone.txt: there is no such file" in done.stderr
    assert '<file path="мои заметки.txt">\nbuy milk\n</file>' in messages(model.wait(0))[0][1]


def test_search_finds_definitions_from_the_sandbox_also_after_an_edit(byway, model):
    Project(byway.root).commit({"rocket.py": SOURCE})
    assert "2 definitions in 1 file" in byway.ok("exec", "/index")
    search = Calls(("search", {"pattern": "launch", "definitions": True}))
    model.steps += [search, Shell("sed -i 1,2d rocket.py"), search, Text("done")]

    byway.ok("exec", "find it")

    before, _, after = tool_results(model.wait(3))
    assert before == "rocket.py:3-4: function launch: def launch():"
    assert after == "rocket.py:1-2: function launch: def launch():"


def test_a_completed_symbol_attaches_its_definition(byway, model):
    Project(byway.root).write({"my rocket.py": SOURCE})
    terminal = Frontend(byway)

    def complete(word):
        return [choice.value for choice in terminal.do(Complete(terminal.session, word)).choices]

    assert (complete("/side"), complete('@"my r')) == (["/side", "/sides"], ['@"my rocket.py"'])
    terminal.submit("/index")
    terminal.submit(f"explain {complete('@laun')[0]}")

    sent = messages(model.wait(0))[0][1]
    assert ("liftoff" in sent, "UNRELATED" in sent) == (True, False)
