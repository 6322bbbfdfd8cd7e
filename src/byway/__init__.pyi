from byway.frontends.api import Session, Task, Thread, Unfinished, sessions
from byway.runtime.errors import Misuse, Refusal

__version__: str
__all__ = ["Misuse", "Refusal", "Session", "Task", "Thread", "Unfinished", "sessions"]
