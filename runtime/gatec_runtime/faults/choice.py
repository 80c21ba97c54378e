"""Choose a campaign's faults: all or a list, then by pattern, then a sample, then a shard."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import InputError
from gatec_runtime.faults.models import Faults, Flips, Model, Numbers, StuckAt, parse_kind
from gatec_runtime.faults.options import FaultOptions
from gatec_runtime.formats.text import decoded, read_text
from gatec_runtime.options import OPEN_END, several, to_range
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import hint, matcher
from gatec_runtime.support.randomness import key_for, random_words

MOST_FAULTS = 200_000_000
_MOST_SUGGESTED = 100_000


@dataclass(frozen=True, eq=False)
class Choice:
    model: Model
    faults: Faults
    population: int
    """How many faults these were sampled from."""
    is_sample: bool
    leaders: Faults
    """Those to simulate, in the order in which they start."""
    leader_of: Numbers
    """For each fault, its place among those."""


def choose(bundle: Bundle, options: FaultOptions, cycles: int) -> Choice:
    place, shards = options.share
    rows = list(_listed(options))
    model = (rows[0][2] if rows and not options.model else Flips if options.model == "flip" else StuckAt)(bundle)
    sites = _matching(model, several(options.sites))
    if rows:
        every = _found(model, rows, cycles)
        every = every if sites is None else every[np.isin(every.site, sites)]
        population = len(every)
        faults = every[_sample(population, options)]
    else:
        kinds = range(2) if isinstance(model, StuckAt) else _window(options, cycles)
        population = len(kinds) * (model.site_count if sites is None else len(sites))
        site, kind = np.divmod(_sample(population, options), len(kinds))
        faults = Faults(site if sites is None else sites[site], kinds.start + kind)
    if not population:
        raise InputError("there are no faults to try: the design, or the list with these --sites, has no such site")

    leaders = model.leaders(faults)
    keys = np.column_stack([model.starts(leaders), leaders.site, leaders.kind])
    order = np.lexsort(keys.T[::-1])
    is_new = np.concatenate([[True], (keys[order[1:]] != keys[order[:-1]]).any(axis=1)])
    leader_of = np.empty(len(faults), np.int64)
    leader_of[order] = np.cumsum(is_new) - 1
    own = leader_of % shards == place
    is_sample = len(faults) < population
    return Choice(
        model, faults[own], population, is_sample, leaders[order[is_new][place::shards]], leader_of[own] // shards
    )


def _window(options: FaultOptions, cycles: int) -> range:
    if options.window is None:
        raise InputError("--model flip needs --window A:B, for flips in cycles A to B - 1, or a --list")
    window = to_range(options.window, "--window")
    if window.start >= cycles:
        raise InputError(f"--window starts at {window.start}, after the last cycle, {cycles - 1}")
    if cycles < window.stop < OPEN_END:
        log.warning("--window goes past the last cycle, so the flips end with cycle %d", cycles - 1)
    return range(window.start, min(window.stop, cycles))


def _matching(model: Model, patterns: list[str]) -> Numbers | None:
    found = []
    for pattern in patterns:
        matches = matcher(pattern)
        found.append(np.fromiter((site for site, name in enumerate(model.site_names()) if matches(name)), np.int64))
        if not len(found[-1]):
            raise InputError(f"--sites: '{pattern}' matches no site{_hint(model, pattern)}")
    return np.unique(np.concatenate(found)) if found else None


def _hint(model: Model, name: str) -> str:
    names = list(itertools.islice(model.site_names(), _MOST_SUGGESTED))
    return (
        f"; did you mean '{name}.*'?"
        if any(each.startswith(f"{name}.") for each in names)
        else hint(name, names, "sites")
    )


_Row = tuple[str, str, type[Model], int]
"""Where a fault was asked for, its site's name, its model and its kind."""


def _listed(options: FaultOptions) -> Iterator[_Row]:
    for fault in several(options.fault):
        yield _row("--fault", *fault.rpartition("=")[::2])
    if options.list is None:
        return
    lines = decoded(read_text(options.list)).splitlines()
    delimiter = max(",;\t", key=next(filter(str.strip, lines), "").count)
    reader, count = csv.reader(lines, delimiter=delimiter), 0
    try:
        for cells in reader:
            site, fault, *_ = *(cell.strip() for cell in cells), "", ""
            if (site or fault) and (site.lower(), fault.lower()) != ("site", "fault"):
                count += 1
                yield _row(f"{options.list}:{reader.line_num}", site, fault)
    except csv.Error as error:
        raise InputError(f"{options.list}:{reader.line_num}: not CSV: {error}") from error
    if not count:
        raise InputError(f"{options.list} lists no faults; give it a row for each, such as 'g7.0,sa1'")


def _row(place: str, site: str, fault: str) -> _Row:
    if not site or not (kind := parse_kind(fault)):
        raise InputError(f"{place}: expected a site and then sa0, sa1 or flip@CYCLE; found '{site}' and '{fault}'")
    return place, site, *kind


def _found(model: Model, rows: list[_Row], cycles: int) -> Faults:
    wanted = {name for _, name, _, _ in rows}
    site_of = {name: site for site, name in enumerate(model.site_names()) if name in wanted}
    for place, name, own_model, kind in rows:
        if not isinstance(model, own_model):
            raise InputError(f"{place}: this is a {own_model.name} fault, in a campaign of {model.name} faults")
        if name not in site_of:
            raise InputError(f"{place}: there is no {model.name} site '{name}'{_hint(model, name)}")
        if own_model is Flips and kind >= cycles:
            raise InputError(f"{place}: flip@{kind} is after the last cycle, {cycles - 1}")
    return Faults(*np.array([(site_of[name], kind) for _, name, _, kind in rows], np.int64).T)


def _sample(population: int, options: FaultOptions) -> Numbers:
    """Distinct numbers below `population`, in order. They depend on the seed alone, so that all shards agree."""
    count = min(options.sample or population, population)
    if count > MOST_FAULTS or population >> 62:
        raise InputError(
            f"there are {population:,} faults, and the limit is {MOST_FAULTS:,}; narrow them with --sample or --sites"
        )
    if count == population:
        return np.arange(count)
    key, zero = key_for(options.seed, "sample of faults"), np.zeros(1, np.int64)
    if population < 2 * count:
        return np.sort(np.argsort(random_words(key, zero, zero, np.arange(population)).ravel(), kind="stable")[:count])
    chosen, drawn = np.zeros(0, np.int64), 0
    while missing := count - len(chosen):
        words = random_words(key, zero, zero, np.arange(drawn, drawn + missing)).ravel()
        chosen, drawn = np.union1d(chosen, (words % np.uint64(population)).astype(np.int64)), drawn + missing
    return chosen
