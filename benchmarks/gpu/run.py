"""Run the behavioural suite and then the benchmarks on this machine's GPU, and write one JSON file.

It needs the archive that prepare.py wrote beside it, NumPy, pytest and the CUDA bindings, and no network.

example:
  python3 run.py results.json
"""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ARCHIVE = "gatec-gpu.tar.xz"
JOBS = "jobs.json"
FORMAT = 1

_TRIAL_CYCLES = 32
_TIMED_SECONDS = 2
_SUITES_SHARE = 0.6  # of the time, so that a slow suite cannot starve the benchmarks
_FIGURES = ("gates", "datasets", "cycles", "parts", "device_name", "target", "seconds", "evaluations_per_second")


@dataclass(frozen=True)
class Kit:
    """The unpacked archive."""

    folder: Path
    deadline: float

    def python(self, *arguments: str, share: float = 1) -> tuple[bool, str]:
        """Whether the program succeeded within that share of the time that is left, and the end of its output."""
        with subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
        ) as process:
            try:
                output = process.communicate(timeout=max(0, share * (self.deadline - time.monotonic())))[0]
            except subprocess.TimeoutExpired:
                return False, "out of time"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        return process.returncode == 0, output[-4000:]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, metavar="FILE.json")
    parser.add_argument("--seconds", type=float, default=450, help="give up what is left after this long (450)")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="only these tests, as for pytest")
    arguments = parser.parse_args()
    results: dict[str, Any] = {"format": FORMAT, "passed": False}

    def save(**news: Any) -> None:
        results.update(news)
        arguments.results.write_text(json.dumps(results, indent=2) + "\n")

    with tempfile.TemporaryDirectory(prefix="gatec-gpu-") as folder:
        kit = Kit(Path(folder), time.monotonic() + arguments.seconds)
        with tarfile.open(Path(__file__).with_name(ARCHIVE)) as archive:
            archive.extractall(folder, filter="data")
        save(**describe_machine(kit))
        if "error" in results:
            print("error:", results["error"], file=sys.stderr)
            return 3
        save(suite=run_suite(kit, arguments.k), benchmarks=[])
        for job in json.loads((kit.folder / JOBS).read_text()):
            save(benchmarks=[*results["benchmarks"], run_job(kit, job)])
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


def run_suite(kit: Kit, expression: str) -> dict[str, Any]:
    options = ["-q", "-m", "gpu", "-k", expression, "--tb=short", "--junitxml", "suite.xml"]
    passed, output = kit.python("-m", "pytest", "tests/behaviour", *options, share=_SUITES_SHARE)
    report = kit.folder / "suite.xml"
    cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    not_passed = [case.get("name") for case in cases if len(case)]
    print(f"behavioural suite: {len(cases) - len(not_passed)} of {len(cases)} passed", flush=True)
    return {"passed": passed and not not_passed, "tests": len(cases), "not_passed": not_passed, "output": output}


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
    passed, output = kit.python(f"{job['bundle']}/run", *arguments)
    if not passed:
        return {"passed": False, "output": output}
    report = json.loads((kit.folder / "report.json").read_text())
    return {"passed": True} | {key: report[key] for key in (*_FIGURES, "matching") if key in report}


if __name__ == "__main__":
    sys.exit(main())
