"""Run the behavioural suite and then the benchmarks on this machine's GPU, and keep one JSON file up to date.

It needs the archive that prepare.py wrote beside it, NumPy, pytest and the CUDA bindings, and no network.

example:
  python3 run.py results.json
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

ARCHIVE = "gatec-gpu.tar.xz"
JOBS = "jobs.json"
FORMAT = 2

_TRIAL_CYCLES = 32
_TIMED_SECONDS = 2
_SUITES_SHARE = 0.6  # of the time, so that a slow suite cannot starve the benchmarks
_TESTS_SECONDS = 90  # after which a test is taken to hang
_SHARES = 4  # a benchmark may take one of these in the time that is left, so that a hang spares the later ones
_FIGURES = ("gates", "datasets", "cycles", "parts", "device_name", "target", "seconds", "evaluations_per_second")


@dataclass(frozen=True)
class Kit:
    """The unpacked archive."""

    folder: Path
    deadline: float

    def python(self, *arguments: str, goes_on: Callable[[], bool] = lambda: True, **variables: str) -> tuple[bool, str]:
        """Whether the program succeeded in time, and the end of its output. `goes_on` is asked five times a second."""
        with (
            tempfile.TemporaryFile() as log,
            subprocess.Popen(
                [sys.executable, *arguments],
                cwd=self.folder,
                env=os.environ | variables,
                stdout=log,
                stderr=log,
                process_group=0,
            ) as process,
        ):
            try:
                while process.poll() is None and time.monotonic() < self.deadline and goes_on():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(0.2)
            finally:
                if late := process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
            log.seek(0)
            return process.returncode == 0, log.read()[-4000:].decode(errors="replace") + "out of time" * late


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, metavar="FILE.json")
    parser.add_argument("--seconds", type=float, default=450, help="give up what is left after this long (450)")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="only these tests, as for pytest")
    parser.add_argument("--rebuild", action="store_true", help="first build the kernels with this machine's NVRTC")
    arguments = parser.parse_args()
    results: dict[str, Any] = {"format": FORMAT, "passed": False}

    def save(**news: Any) -> None:
        results.update(news)
        draft = Path(f"{arguments.results}.partial")
        draft.write_text(json.dumps(results, indent=2) + "\n")
        draft.replace(arguments.results)

    with tempfile.TemporaryDirectory(prefix="gatec-gpu-") as folder:
        kit = Kit(Path(folder), time.monotonic() + arguments.seconds)
        with tarfile.open(Path(__file__).with_name(ARCHIVE)) as archive:
            archive.extractall(folder, filter="data")
        save(**describe_machine(kit))
        if arguments.rebuild and "error" not in results:
            rebuilt, output = kit.python("rebuild.py", GATEC_CACHE=str(kit.folder / "cache"))
            save(**{"rebuilt_with" if rebuilt else "error": output.strip()})
        if "error" in results:
            print("error:", results["error"], file=sys.stderr)
            return 3
        save(benchmarks=[])
        run_suite(kit, arguments.k, lambda suite: save(suite=suite))
        for result in run_jobs(kit, json.loads((kit.folder / JOBS).read_text())):
            save(benchmarks=[*results["benchmarks"], result])
    save(passed=all(each["passed"] for each in (results["suite"], *results["benchmarks"])))
    print("all passed" if results["passed"] else f"some failed; see {arguments.results}")
    return 0 if results["passed"] else 1


def describe_machine(kit: Kit) -> dict[str, Any]:
    sys.path.insert(0, str(kit.folder))
    from gatec_runtime import RunError
    from gatec_runtime.engines import cuda

    try:
        gpus = cuda.devices()
    except RunError as error:
        return {"error": str(error)}
    print("on", ", ".join(gpu.name for gpu in gpus), flush=True)
    return {"gpus": list(map(asdict, gpus)), "cuda": cuda.driver.driver_version(), "python": sys.version.split()[0]}


def run_suite(kit: Kit, expression: str, save: Callable[[dict[str, Any]], None]) -> None:
    """A fault in a kernel spoils its process for good, so after any failure the rest run in a new one."""
    journal = importlib.import_module("journal")
    latest = time.monotonic()
    deadline = latest + _SUITES_SHARE * (kit.deadline - latest)
    tests: dict[str, dict[str, str]] = {}

    def follow() -> bool:
        nonlocal latest, tests
        if (now := journal.read(kit.folder)) != tests:
            latest, tests = time.monotonic(), now
            save(_summary(tests))
        return time.monotonic() < min(deadline, latest + _TESTS_SECONDS)

    options = ["-q", "-x", "-p", "journal", "-m", "gpu", "-k", expression, "--tb=short"]
    while True:
        before, latest = tests, time.monotonic()
        _, output = kit.python("-m", "pytest", "tests/behaviour", *options, goes_on=follow)
        follow()
        if tests == before or time.monotonic() > deadline or "not run" not in [t["outcome"] for t in tests.values()]:
            break
    suite = _summary(tests)
    save(suite | {"output": output})
    print(f"behavioural suite: {len(tests) - len(suite['not_passed'])} of {len(tests)} passed", flush=True)


def _summary(tests: dict[str, dict[str, str]]) -> dict[str, Any]:
    not_passed = [name for name, test in tests.items() if test["outcome"] != "passed"]
    return {"passed": bool(tests) and not not_passed, "tests": len(tests), "not_passed": not_passed, "each": tests}


def run_jobs(kit: Kit, jobs: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    runs = [run for job in jobs for run in _each_way(job)]
    for done, run in enumerate(runs):
        now = time.monotonic()
        yield run_job(replace(kit, deadline=now + (kit.deadline - now) / min(_SHARES, len(runs) - done)), run)


def _each_way(job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """As gatec would choose, and then with each of the job's `ways`: a setting of the environment."""
    yield job
    for way in job.get("ways", ()):
        yield job | {"name": f"{job['name']}, {way}", "variables": dict([way.split("=")])}


def run_job(kit: Kit, job: dict[str, Any]) -> dict[str, Any]:
    if job.get("timed"):
        result = simulate(kit, job, "--cycles", str(_TRIAL_CYCLES))
        for _ in range(2):  # a short run's time is mostly that of making its graphs
            if result["passed"] and result["seconds"] < _TIMED_SECONDS / 2:
                result = simulate(kit, job, "--cycles", str(int(result["cycles"] * _TIMED_SECONDS / result["seconds"])))
    else:
        result = simulate(kit, job)
    rate = f"{result['evaluations_per_second']:.3g} evaluations a second" if result["passed"] else "FAILED"
    print(f"{job['name']}: {rate}", flush=True)
    return {"name": job["name"]} | result


def simulate(kit: Kit, job: dict[str, Any], *more: str) -> dict[str, Any]:
    arguments = [*job["arguments"], *more, "--device", "cuda", "--report", "report.json"]
    passed, output = kit.python(f"{job['bundle']}/run", *arguments, **job.get("variables", {}))
    if not passed:
        return {"passed": False, "output": output}
    report = json.loads((kit.folder / "report.json").read_text())
    return {"passed": True} | {key: report[key] for key in (*_FIGURES, "matching") if key in report}


if __name__ == "__main__":
    sys.exit(main())
