"""The adders within carry-lookahead logic, where a place's carry is not computed from its three inputs.

Simulation suggests a node for each missing carry, and a SAT solver must prove that it is one.
"""

from __future__ import annotations

import itertools
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from gatec.optimise.mapped import OPERATION
from gatec.optimise.network import Network, call
from gatec.optimise.sums.adders import CARRY, INPUTS, SUM, THIRD, XORS, Adders, majority, matches

_SIMULATIONS = 4  # of 64 patterns
_MOST_NODES = 1000  # in one proof
_CLAUSES_IN_ALL, _CLAUSES_A_NODE = 1_000_000, 4  # a few seconds, and then about as long as reading the netlist takes
_CONFLICT_BUDGET = 2000
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


def find_hidden_adders(network: Network, plain: Adders, lone_sums: Adders) -> Adders:
    """Follow each chain of carries from one of the `plain` adders."""
    addends = _addends(network, plain)
    waiting: dict[int, list[int]] = defaultdict(list)
    candidates = _candidates(network, lone_sums, addends).tolist()
    for number, adder in enumerate(candidates):
        for literal in adder[INPUTS]:
            waiting[literal >> 1].append(number)
    is_open = (network.kind == OPERATION) & ~addends
    found, tried = [], set()
    carries = sorted(waiting.keys() & set((plain[:, CARRY] >> 1).tolist()))
    clauses_left = _CLAUSES_IN_ALL + _CLAUSES_A_NODE * len(network.kind)
    while carries and clauses_left > 0:
        for number in waiting.pop(carries.pop(), ()):
            if number in tried:
                continue
            tried.add(number)
            clauses = _wrong_carry(network, is_open, candidates[number])
            clauses_left -= len(clauses)
            if _is_impossible(clauses):
                found.append(candidates[number])
                carries.append(candidates[number][CARRY] >> 1)
    return np.array(found, np.int32).reshape(-1, 5)


def _addends(network: Network, plain: Adders) -> NDArray[np.bool_]:
    """The pairs of bits that lookahead logic could start from. What it does holds for any values of theirs."""
    halves, full = plain[plain[:, THIRD] == 0], plain[plain[:, THIRD] != 0]
    addends = np.zeros(len(network.kind), np.bool_)
    addends[halves[~np.isin(halves[:, SUM] >> 1, full[:, SUM] >> 1), INPUTS] >> 1] = True
    return addends


def _candidates(network: Network, lone_sums: Adders, addends: NDArray[np.bool_]) -> Adders:
    could_carry = (network.kind == OPERATION) & ~np.isin(network.table, XORS) & ~addends
    nodes = np.flatnonzero(could_carry)
    literals = np.concatenate([2 * nodes, 2 * nodes + 1]).astype(np.int32)
    wanted, offered = np.zeros(len(lone_sums), np.uint64), np.zeros(len(literals), np.uint64)
    random = np.random.PCG64(0)
    for _ in range(_SIMULATIONS):
        values = random.random_raw(len(network.kind))
        call("simulate", network, addends, values)
        of_literal = np.stack([values, ~values], axis=1).ravel()
        wanted = (wanted ^ majority(*of_literal[lone_sums[:, INPUTS].T])) * _SPREAD
        offered = (offered ^ of_literal[literals]) * _SPREAD
    rows, found = matches(wanted, offered)
    adders = lone_sums[rows]
    adders[:, CARRY] = literals[found]
    return adders[(adders[:, INPUTS] >> 1 != adders[:, CARRY, None] >> 1).all(axis=1)]


def _wrong_carry(network: Network, is_open: NDArray[np.bool_], adder: list[int]) -> list[list[int]]:
    """Clauses which say that the carry is not the majority of the inputs. Nodes at which the search stops are free."""
    variables = {0: 1}
    nodes: list[int] = []

    def variable(literal: int) -> int:
        if literal >> 1 not in variables:
            variables[literal >> 1] = len(variables) + 1
            nodes.append(literal >> 1)
        return -variables[literal >> 1] if literal & 1 else variables[literal >> 1]

    carry, inputs = variable(adder[CARRY]), [variable(literal) for literal in adder[INPUTS]]
    clauses = [[-1]]
    for x, y in itertools.combinations(inputs, 2):
        clauses += [[-x, -y, -carry], [x, y, carry]]
    for node in itertools.islice(nodes, _MOST_NODES):
        if is_open[node]:
            (a, b, _), table = network.operands[node].tolist(), int(network.table[node])
            for x, y in itertools.product((0, 1), repeat=2):
                result = table >> 4 * x + 2 * y & 1
                clauses.append([variable(2 * a + x), variable(2 * b + y), variable(2 * node + 1 - result)])
    return clauses


def _is_impossible(clauses: list[list[int]]) -> bool:
    from pysat.solvers import Minisat22

    with Minisat22(bootstrap_with=clauses) as solver:
        solver.conf_budget(_CONFLICT_BUDGET)
        return solver.solve_limited() is False
