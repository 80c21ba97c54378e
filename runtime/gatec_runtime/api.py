"""A compiled chip, for use from Python."""

from __future__ import annotations

from typing import Any

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.plan import UNKNOWN
from gatec_runtime.errors import GatecError, InputError
from gatec_runtime.options import Options, Vectors
from gatec_runtime.run import job
from gatec_runtime.run.simulation import Simulation
from gatec_runtime.support.files import FileName
from gatec_runtime.support.values import Values


class Outputs(dict[str, Values]):
    """An array for each output port, of shape (datasets, cycles), with a third axis of words past 64 bits."""

    report: dict[str, Any]
    """What `--report` writes."""


class FaultResults(list[dict[str, Any]]):
    """A row for each fault, with the columns of `--results`. An empty cell is None."""

    report: dict[str, Any]
    """What `--report` writes."""


class CheckFailed(GatecError, AssertionError):
    """A data set did not match `expect`, failed `pass_`, or timed out. `outputs` holds the whole run's results."""

    exit_status = 1

    def __init__(self, summary: str, outputs: Outputs | None = None) -> None:
        super().__init__(summary)
        self.outputs = Outputs() if outputs is None else outputs


class Chip:
    """A bundle that is ready to run, any number of times. `load` and `gatec.compile` make one."""

    def __init__(self, folder: FileName) -> None:
        self._bundle = Bundle(folder)

    @property
    def inputs(self) -> dict[str, int]:
        """The width of each input, leaving out the clocks."""
        return {port.name: port.width for port in self._bundle.plan.inputs if not port.name.endswith(UNKNOWN)}

    @property
    def outputs(self) -> dict[str, int]:
        """The width of each output."""
        return {port.name: port.width for port in self._bundle.plan.outputs if not port.name.endswith(UNKNOWN)}

    def run(self, inputs: Vectors | None = None, **options: Any) -> Outputs:
        """Run from the initial state, and give the outputs of every cycle.

        `inputs` maps ports to arrays of shape (datasets, cycles), or names a file. The options are those of
        `gatec run`, such as `device="cpu"`, `random=1`, `hold={"mode": 3}` and `images={pattern: array}`; `--pass` is
        `pass_`. Raises `InputError` for bad input, `RunError` if the run fails and `CheckFailed` if a data set does.
        """
        if inputs is not None and options.setdefault("stimulus", inputs) is not inputs:
            raise InputError("give the inputs or a stimulus, not both")
        if self._bundle.is_older:
            return self._run_older(options)
        outcome = job.run(self._bundle, Options.from_keywords(options), keep_outputs=True)
        outputs = _outputs(outcome.outputs, outcome.report)
        if options.get("output") is not None:  # the arrays lie in that file
            for array in outputs.values():
                array.flags.writeable = False
        if outcome.exit_status:
            raise CheckFailed(outcome.summary, outputs)
        return outputs

    def faults(self, inputs: Vectors | None = None, **options: Any) -> FaultResults:
        """Grade a test, on a chip that was compiled with `faults=True`. The options are those of `gatec faults`."""
        from gatec_runtime.faults import job as campaign
        from gatec_runtime.faults.options import split_keywords

        if inputs is not None and options.setdefault("stimulus", inputs) is not inputs:
            raise InputError("give the inputs or a stimulus, not both")
        outcome = campaign.run(self._bundle, *split_keywords(options))
        results = FaultResults(outcome.grades.rows() if outcome.grades else ())
        results.report = outcome.report or {}
        return results

    def start(self, datasets: int | None = None, **options: Any) -> Simulation:
        """Begin a simulation that is stepped a cycle at a time. Use it in a `with` statement, or close it.

        docs/python.md lists the options. There is one data set unless `datasets` or the images say otherwise.
        """
        if not self._bundle.is_older:
            return Simulation(self._bundle, {"datasets": datasets, **options})
        runtime, options = self._older_runtime(options)
        Simulation.register(runtime.Simulation)
        return runtime.load(self._bundle.folder).start(datasets, **options)

    def _run_older(self, options: dict[str, Any]) -> Outputs:
        runtime, options = self._older_runtime(options)
        try:
            outputs = runtime.load(self._bundle.folder).run(**options)
        except runtime.CheckFailed as failure:
            raise CheckFailed(str(failure), _outputs(failure.outputs, failure.outputs.report)) from None
        return _outputs(outputs, outputs.report)

    def _older_runtime(self, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        from gatec_runtime import older

        return older.module(self._bundle, "."), older.check_options(self._bundle, options)

    def __repr__(self) -> str:
        return f"gatec_runtime.load({str(self._bundle.folder)!r})"


def _outputs(arrays: dict[str, Values], report: dict[str, Any]) -> Outputs:
    outputs = Outputs(arrays)
    outputs.report = report
    return outputs


def load(folder: FileName) -> Chip:
    """The chip in a folder that `gatec compile` made."""
    return Chip(folder)
