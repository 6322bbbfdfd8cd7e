import subprocess

import pytest


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("byway de", ["delete", "deny"]),
        ("byway daemon st", ["start", "stop", "status"]),
        ("byway --model a/b side --r", ["--read-only"]),
        ("byway exec --sandbox r", ["read-only"]),
        ("byway exec --session ", []),
    ],
)
def test_bash_completes_commands_flags_and_values(byway, line, offered):
    words = " ".join(f"'{word}'" for word in line.split(" "))
    script = f"""{byway.ok("completion", "bash")}
        COMP_WORDS=({words}); COMP_CWORD={line.count(" ")}; _byway; echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)

    assert done.stdout.split() == offered
