"""`--compare-nets`: match the design's nets with a dump's, compare them as the run goes, and name the first cause."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import InputError
from gatec_runtime.formats.spool import Spool
from gatec_runtime.formats.vcd.header import Scope
from gatec_runtime.inputs.inner_nets import DumpedNets, Wanted, design_scopes
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.observe.difference_cause import Driver, driver_of, first_cause
from gatec_runtime.observe.differences import Bits, Comparison, Differing, Levels
from gatec_runtime.observe.netlist import FlatNetlist
from gatec_runtime.observe.selection import MOST_BITS, NetIndex
from gatec_runtime.options import Options, several
from gatec_runtime.results.report import Difference, Results, first_failure
from gatec_runtime.run.again import run_again
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import counted
from gatec_runtime.workers.loaded import LoadedChip

_OPTION = "--compare-nets"
_MOST_INPUTS = 16


def _refuse_prefix(pattern: str, scopes: Sequence[Scope], top: str) -> None:
    """A waveform viewer shows paths from the testbench down."""
    prefixes = [".".join((*scope[start:], "")) for scope in scopes for start in range(len(scope))]
    prefix = max(filter(pattern.startswith, prefixes), key=len, default="")
    if prefix not in ("", f"{top}."):
        raise InputError(
            f"{_OPTION}: '{pattern}' matches no net; paths start inside the design, without the waveform's "
            f"'{prefix}', so try '{pattern.removeprefix(prefix)}'"
        )


class ComparedNets:
    """The outputs are always among them, so that any mismatch has a first difference."""

    def __init__(self, bundle: Bundle, scenario: Scenario, options: Options) -> None:
        if not (scenario.replay and scenario.replay.wanted):
            raise InputError(f"{_OPTION} needs a waveform (VCD or FST) as --expect, since only that holds inner nets")
        self._bundle, self._scenario, self._edges = bundle, scenario, scenario.replay.edges
        plan, patterns, dumps = scenario.plan, several(options.compare_nets), scenario.replay.wanted
        index = NetIndex(bundle.plan, bundle.probes, cell_pins=False)
        for pattern in (pattern for pattern in patterns if not index.matching(pattern).bits):
            _refuse_prefix(pattern, design_scopes(dumps[0], plan, options.vcd_scope), plan.top)
        selection = index.find(patterns, _OPTION, also=[port.name for port in plan.outputs])
        if selection.bits > MOST_BITS:
            raise InputError(f"{_OPTION}: {selection.bits:,} bits of nets are more than {MOST_BITS:,}; choose fewer")
        wanted = [Wanted(each.path, each.indices if each.bounds else None) for each in selection.listed]
        spool, used = Spool(), {dataset % len(dumps) for dataset in scenario.datasets[: len(dumps)]}
        self._dumps = {n: DumpedNets(dumps[n], plan, options.vcd_scope, wanted, spool) for n in sorted(used)}
        self._dump_count = len(dumps)

        owners = np.repeat(np.arange(len(wanted)), [each.width for each in selection.listed])
        held = {dumps[n].path: {wanted[o].path for o in owners[dump.bits].tolist()} for n, dump in self._dumps.items()}
        matched = {pattern: {each.path for each in index.matching(pattern).variables()} for pattern in patterns}
        for path, nets in held.items():
            for pattern in (pattern for pattern in patterns if matched[pattern].isdisjoint(nets)):
                raise InputError(
                    f"{_OPTION}: '{pattern}' matches {counted(len(matched[pattern]), 'net')} of the design, such as "
                    f"'{min(matched[pattern])}', but {path} holds none of them under the same path"
                )
        self._matched = set[str]().union(*matched.values())
        self._held = self._matched & set[str]().union(*held.values())
        if self._held <= {*plan.clocks, *(port.name for port in (*plan.inputs, *plan.outputs))}:
            log.warning("%s: only ports both match and are in the waveform, so no inner net is compared", _OPTION)

        self._bits = np.unique(np.concatenate([dump.bits for dump in self._dumps.values()]))
        self._names = np.array([name for net in wanted for name in net.bits()], object)[self._bits]
        self._places = selection.nets(_OPTION)[self._bits]
        # Synthesis leaves a vector's unused bits without drivers, and those look like constants.
        ports = {port.name for port in plan.outputs}
        is_inner_vector = np.array([net.indices is not None and net.path not in ports for net in wanted])
        self._is_kept = ~(is_inner_vector[owners[self._bits]] & (self._places[:, 2] == 0))
        self._window = lru_cache(maxsize=1)(self._read_window)
        cycles = range(scenario.compare_from, scenario.cycles)
        self.observer = Comparison(bundle, self._places, self._sampling, cycles, self._reference)

    def explain(self, chip: LoadedChip, results: Results) -> tuple[dict[str, int], list[str]]:
        """Fails the data sets that differ. Gives more for the report, and lines for the summary."""
        lacking = len(self._matched) - len(self._held)
        lines = [f"compared {counted(len(self._held), 'net')} with the waveform"]
        lines[0] += f", which lacks {lacking:,} more that match" * bool(lacking)
        found = self.observer.found
        causes = {dataset: self._cause(differing) for dataset, differing in found.items()}
        results.add_differences({dataset: difference for dataset, (difference, _, _) in causes.items()})
        if (worst := first_failure(results)) and worst.dataset in causes:
            lines += self._lines(chip, worst.dataset, *causes[worst.dataset])
        return {"compared_nets": len(self._held)}, lines

    def _sampling(self, cycles: range) -> NDArray[np.intp] | slice:
        return self._scenario.clocks.instants(cycles).sampled if self._scenario.clocks else slice(None)

    def _reference(self, dataset: int, cycles: range) -> Bits:
        shift = bool(self._edges[dataset % len(self._edges)])  # an edge as the dump starts takes cycle 0
        return self._window(dataset % self._dump_count, range(cycles.start - shift, cycles.stop - shift))

    def _read_window(self, number: int, cycles: range) -> Bits:
        dump = self._dumps[number]
        if len(dump.bits) == len(self._bits):
            return dump.window(cycles) & self._is_kept
        planes = np.zeros((2, len(cycles), len(self._bits)), np.uint8)
        planes[..., self._bits.searchsorted(dump.bits)] = dump.window(cycles)
        return planes & self._is_kept

    @cached_property
    def _netlist(self) -> FlatNetlist:
        return FlatNetlist(self._bundle)

    def _cause(self, differing: Differing) -> tuple[Difference, Driver, int]:
        """Also gives which of the differing nets it is. Of several names for one net, the outermost is taken."""
        netlist, nets = self._netlist, self._netlist.nets_at(self._places)
        is_compared = np.zeros(len(netlist.drivers), np.bool_)
        is_compared[nets[(np.unpackbits(differing.packed_known, count=len(nets)) != 0) & (nets >= 0)]] = True
        names, wrong = self._names[differing.nets], nets[differing.nets]
        order = np.argsort([name.count(".") for name in names], kind="stable")
        place = int(order[first_cause(netlist, wrong[order].tolist(), is_compared)])
        driver = driver_of(netlist, int(wrong[place]), is_compared)
        unknown = tuple(self._places[differing.nets[place]].tolist()) if differing.is_unknown[place] else None
        return Difference(differing.cycle, names[place], driver.path, driver.source, unknown), driver, place

    def _lines(
        self, chip: LoadedChip, dataset: int, difference: Difference, driver: Driver, place: int
    ) -> Iterator[str]:
        """The data set is run again, for the values of the driver's inputs."""
        differing, cycle = self.observer.found[dataset], difference.cycle
        inputs = dict(list(driver.inputs.items())[:_MOST_INPUTS])
        places = [self._places[differing.nets[place]], *self._netlist.places(np.array([*inputs.values()], np.int32))]
        levels = Levels(self._bundle, np.array(places), self._sampling, range(max(0, cycle - 1), cycle + 1))
        one = replace(self._scenario.unchecked(), datasets=range(dataset, dataset + 1), cycles=cycle + 1)
        run_again(self._bundle, chip, one, [levels])

        others = len(differing.nets) - 1
        yield (
            f"first difference in cycle {cycle}, data set {dataset}, net {difference.net}: expected "
            f"{differing.expected[place]}, got {levels.by_cycle[cycle][0]}"
            + f"; {counted(others, 'more bit')} in that cycle"
            * bool(others)
        )
        if driver.path or driver.source:
            yield f"  driven by {driver.path or 'the top module'}" + f" ({driver.source})" * bool(driver.source)
        for when in levels.by_cycle if driver.is_clocked else [cycle]:
            values = [f"{name} = {level}" for name, level in zip(inputs, levels.by_cycle[when][1:], strict=True)]
            values += [f"and {len(driver.inputs) - len(inputs):,} more"] * (len(driver.inputs) > len(inputs))
            yield from [f"  its inputs in cycle {when}: {', '.join(values)}"] if values else ()
