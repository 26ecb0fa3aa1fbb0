"""How a training run tells a display what it is doing."""

from proxygap.runs.forecast import Forecast
from proxygap.runs.reader import Run
from proxygap.runs.records import Step


class Watcher:
    """As it is, it shows nothing."""

    def started(self, run: Run, first_step: int) -> None:
        """The model is loaded. `first_step` is above 0 when the run resumes."""

    def forecasted(self, forecast: Forecast) -> None:
        """Called before the first step."""

    def stepped(self, step: Step) -> None:
        """The step and its checkpoint are stored."""
