"""Today's date, which a model would otherwise guess from its training."""

import time

from byway.runtime import shipped
from byway.runtime.briefing.occasion import Occasion


def section(_occasion: Occasion) -> str:
    return shipped.prompt("date", date=time.strftime("%Y-%m-%d"))
