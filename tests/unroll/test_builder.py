import pytest

from gatec.netlist.module import A, B, C
from gatec.unroll.builder import Builder
from gatec.unroll.prover import Prover
from gatec_runtime.bundle.logic import AND, INPUT


def truth_table(builder, literal):
    node = literal >> 1
    if node <= 3:
        value = (0, A, B, C)[node]
    else:
        x, y = (truth_table(builder, operand) for operand in builder.operands(node))
        value = x & y if builder.kind[node] == AND else x ^ y
    return value ^ 0xFF * (literal & 1)


@pytest.fixture
def abc():
    builder = Builder()
    return builder, [builder.leaf(INPUT, number) for number in range(3)]


def test_every_table_is_built_right(abc):
    builder, inputs = abc
    assert [truth_table(builder, builder.recipe(table)(*inputs)) for table in range(256)] == list(range(256))


def test_below_compares_with_every_limit(abc):
    builder, (a, b, c) = abc
    for limit in range(10):
        assert truth_table(builder, builder.below([c, b, a], limit)) == (1 << min(limit, 8)) - 1


def test_the_prover_sees_what_hashing_does_not(abc):
    builder, (a, b, c) = abc
    factored = builder.and_(a, builder.or_(b, c))
    expanded = builder.or_(builder.and_(a, b), builder.and_(a, c))
    assert factored != expanded
    assert not Prover(builder).may_differ(factored, expanded)
    assert Prover(builder).may_differ(factored, a)
