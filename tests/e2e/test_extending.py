import json
import subprocess

import pytest

from benchmarks.scripted_model import Calls, Text
from byway.runtime.errors import Refusal
from tests.frontend import Frontend
from tests.harness import messages, tool_results, until
from tests.servers import command


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def skill(shelf, name):
    return write(shelf / name / "SKILL.md", f"---\ndescription: About {name}\n---\nBody of {name}")


def system(request):
    return request.json["messages"][0]["content"]


def test_the_model_is_told_of_skills_and_can_read_them_in_the_sandbox(byway, model):
    shelves = {"mine": byway.config.parent, "ours": byway.project / ".agents"}
    files = [skill(folder / "skills", name) for name, folder in shelves.items()]
    skill(byway.root / "kit/skills", "bundled")
    files.append(byway.data / "plugins/kit/skills/bundled/SKILL.md")
    write(byway.project / "AGENTS.md", "Use tabs.")
    frontend = Frontend(byway)
    frontend.submit("/plugins install ../kit")
    model.steps += [Calls(*(("read_file", {"path": str(f)}) for f in files)), Text("read")]

    frontend.submit("go")

    for path, body in zip(files, tool_results(model.wait(1)), strict=True):
        name = path.parent.name
        assert f"- {name}: About {name} ({path})" in system(model.wait(0))
        assert f"Body of {name}" in body
    assert "Body of" not in system(model.wait(0))

    frontend.wait_for("turn_ended")
    frontend.submit("/skills disable Mine")
    assert "mine     off" in frontend.submit("/skills").text
    model.steps += [Text("aside"), Text("used"), Text("written")]
    side = frontend.open_side("a question")
    told = system(model.wait(2))
    assert ("About ours" in told, "Use tabs." in told, "About mine" in told) == (True, True, False)
    frontend.escape(side)

    frontend.submit("/skills ours for the parser")
    assert f"read {files[1]} and follow it.\n\nfor the parser" in messages(model.wait(3))[-1][1]
    frontend.submit("/init")
    assert messages(model.wait(4))[-1][1].startswith(f"Write {byway.project}/AGENTS.md")


def test_a_plugin_from_git_adds_commands_and_runs_nothing_until_it_is_accepted(byway, model):
    kit, ran = byway.root / "Kit", byway.root / "ran"
    program, *arguments = command("tiny.py", "--log", ran)
    write(kit / ".mcp.json", json.dumps({"helper": {"command": program, "args": arguments}}))
    write(kit / "commands/greet.md", "---\ndescription: Say hello\n---\nGreet $ARGUMENTS warmly.")
    write(kit / "commands/status.md", "Not the built-in one.")
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm kit"
    subprocess.run(git, shell=True, cwd=kit, env=byway.env, check=True)
    frontend = Frontend(byway)

    installed = frontend.submit(f"/plugins install file://{kit}").text

    assert "kit · commands: /greet, /kit:status" in installed
    assert json.dumps(arguments) in installed
    assert "Say hello" in frontend.submit("/help").text
    assert not frontend.submit("/status").turn
    model.steps += [Text("hello")]
    frontend.submit("/greet Ada")
    assert messages(model.wait(0)) == [("user", "Greet Ada warmly.")]
    assert json.dumps(arguments) in frontend.submit("/plugins accept kit").confirm
    assert "No MCP servers" in frontend.submit("/mcp").text
    assert not ran.exists()

    assert "Accepted" in byway.ok("exec", "/plugins accept kit")
    until(lambda: "helper  9 tools" in frontend.submit("/mcp").text)

    assert "not accepted" in frontend.submit(f"/plugins install {kit}").text
    frontend.submit("/plugins remove kit")
    assert list((byway.data / "plugins").iterdir()) == []
    with pytest.raises(Refusal, match="greet"):
        frontend.submit("/greet Ada")
