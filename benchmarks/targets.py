"""The speed and memory targets, as ratios to peers in the same run."""

from typing import NamedTuple


class Target(NamedTuple):
    label: str
    metric: str  # As compare.py names it.
    peer: str
    ratio: float


TARGETS = (
    Target("Tool step, early, ms", "loop: step 1-20, ms", "codex", 0.1),
    Target("Tool step, early, ms", "loop: step 1-20, ms", "pi", 0.5),
    Target("Tool step, after 180, ms", "loop: step 181-200, ms", "codex", 0.1),
    Target("Tool step, after 180, ms", "loop: step 181-200, ms", "pi", 0.5),
    Target("Side: Enter to request, ms", "side: Enter to request, ms", "codex", 0.15),
    Target("The same after 2,000 calls, ms", "side_long: Enter to request, ms", "codex", 0.1),
    Target("Side: close to main view, ms", "side: close to main view, ms", "codex", 1.5),
    Target("Start to request, warm, ms", "second_oneshot: start to request, ms", "codex", 0.35),
    Target("Start to request, cold, ms", "oneshot: start to request, ms", "codex", 0.5),
    Target("Resume 2,000 calls, cold, ms", "resume: start to request, ms", "codex", 0.6),
    Target("Launch to typing, ms", "tui: launch to typing, ms", "codex", 0.5),
    Target("Enter to request, ms", "tui: Enter to request, ms", "pi", 0.5),
    Target("CPU for 20,000 deltas, s", "stream: CPU, s", "codex", 0.25),
    Target("Key echo while streaming, ms", "stream: key echo, ms", "codex", 1),
    Target("200 MB of output, ms", "flood: call to next request, ms", "codex", 1),
    Target("Peak memory meanwhile, MiB", "flood: peak PSS, MiB", "codex", 0.5),
    Target("Idle memory, MiB", "tui: idle PSS, MiB", "pi", 0.5),
    Target("Idle CPU, % of a core", "tui: idle CPU, % of a core", "codex", 0),
    Target("First request, bytes", "oneshot: first request, bytes", "pi", 1),
)
