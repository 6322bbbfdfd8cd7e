"""A scripted stand-in for a model server, on loopback.

It speaks Chat Completions, Responses and Messages. A request that offers a shell tool takes the
next step of the script. Any other one (a summary, say) gets a stock reply and leaves the script
alone.

    with ScriptedModel([Shell("echo hi"), Text("done")]) as model:
        ...  # point an agent at model.url
        overhead = model.wait(1).arrived - model.wait(0).finished

With `strict`, it refuses what a real server would. Benchmarks leave that off, because it parses
every request.
"""

from benchmarks.scripted_model.server import Request, ScriptedModel
from benchmarks.scripted_model.steps import Calls, Error, Gate, Hang, Raw, Shell, Step, Text
from benchmarks.scripted_model.streams import MODEL

__all__ = [
    "MODEL",
    "Calls",
    "Error",
    "Gate",
    "Hang",
    "Raw",
    "Request",
    "ScriptedModel",
    "Shell",
    "Step",
    "Text",
]
