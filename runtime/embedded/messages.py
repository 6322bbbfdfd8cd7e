"""What threads, the model-server and its runners say to each other."""

from byway.runtime.embedded.models import Source
from byway.runtime.i18n import Locale
from byway.runtime.protocol.internal import Question, Response
from byway.runtime.protocol.replies import Progressed


class ServeModel(Question, frozen=True):
    """Have this model ready. It is asked before every request, and so keeps the model loaded."""

    source: Source
    window: int
    idle_seconds: float
    locale: Locale
    env: dict[str, str]  # What a download and llama.cpp need of the turn's environment.


class ModelReported(Response, frozen=True):
    """Where the model is served; or why it cannot be; or how far it has come, so ask again."""

    url: str = ""
    key: str = ""
    remark: str = ""  # For those who waited for it to load.
    error: str = ""
    progress: Progressed | None = None
