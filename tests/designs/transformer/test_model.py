"""The chip's arithmetic: Icarus Verilog agrees with the C model, and the workload makes faults visible."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from gatec.designs.transformer import folder as files
from gatec.designs.transformer.model import INTERVAL, Model
from gatec.designs.transformer.stages import FOLDER, FULL, RTL, SMALL
from gatec.designs.transformer.workload import Workload
from tests.tools import need

both_stages = pytest.mark.parametrize("stage", [SMALL, FULL], ids=["small", "full"])


def icarus(folder, workload, stage_text):
    options = files.write_bench(folder, workload, dataset=1)
    (folder / "stage.v").write_text(stage_text)
    subprocess.run([need("iverilog"), *options, "bench.v", FOLDER / "chip.v", "stage.v"], cwd=folder, check=True)
    return subprocess.run([need("vvp"), "a.out"], cwd=folder, capture_output=True, text=True).stdout


def rtl(stage):
    text = RTL.read_text()
    for name, value in stage.parameters.items():
        text = re.sub(rf"parameter {name} = \d+", f"parameter {name} = {value}", text, count=1)
    return text


def results(workload, tokens):
    """Of shape (layers, tokens, width), and the choices."""
    start = np.zeros(workload.leaves(len(tokens), workload.layers), np.uint8)
    start[: INTERVAL * len(tokens) : INTERVAL] = 1
    token = np.zeros((len(start), workload.stage.width), np.int8)
    token[start == 1] = tokens
    outputs = Model(workload.stage, workload.weights).run(start, token)
    shape = (workload.layers, len(tokens), -1)
    return outputs.result[outputs.done == 1].reshape(shape), outputs.choice[outputs.done == 1].reshape(shape)


def random_tokens(stage, count, seed=0):
    return np.random.default_rng(seed).integers(-96, 97, (count, stage.width), np.int8)


@pytest.mark.parametrize(("stage", "layers", "experts"), [(SMALL, 3, 5), (SMALL, 1, 1), (FULL, 2, 2)])
def test_the_rtl_agrees_with_the_model(tmp_path, stage, layers, experts):
    workload = Workload(stage, layers, experts, tokens=12)
    assert f"{workload.cycles} cycles exact" in icarus(tmp_path, workload, rtl(stage))


@both_stages
def test_the_rtl_agrees_with_the_model_where_values_saturate_and_scores_tie(tmp_path, stage):
    workload = Workload(stage, layers=3, experts=3, tokens=10)
    workload.weights[:] = np.random.default_rng(0).choice([-128, 127], workload.weights.shape)
    workload.weights[0, 2] = workload.weights[0, 1]
    workload.weights[1, :, 0] = -128
    workload.weights[1, :, 1:] = 0
    assert f"{workload.cycles} cycles exact" in icarus(tmp_path, workload, rtl(stage))


def test_the_bench_notices_a_wrong_stage(tmp_path):
    wrong = rtl(SMALL).replace("size < 38", "size < 30")
    assert "differs from the model" in icarus(tmp_path, Workload(SMALL, 2, 2, tokens=12), wrong)


def test_the_shipped_netlist_agrees_with_the_model_in_icarus(tmp_path):
    workload = Workload(SMALL, layers=1, experts=1, tokens=3)
    assert f"{workload.cycles} cycles exact" in icarus(tmp_path, workload, SMALL.netlist().decode())


@both_stages
def test_values_neither_saturate_nor_vanish_through_16_layers(stage):
    values, _ = results(Workload(stage, 16, 16), random_tokens(stage, 200))
    for layer in values.astype(int):
        assert np.isin(layer, (-128, 127)).mean() < 0.05
        assert 25 < layer.std() < 70
        assert len(np.unique(layer, axis=0)) > 180


@both_stages
def test_data_sets_pick_different_experts_in_every_layer(stage):
    workload = Workload(stage, 16, 16, tokens=4)
    choices = workload.vectors()["choices"][:, -1].copy().view(np.uint16)
    assert all(len(set(layer)) >= 3 for layer in choices.T)
    assert len(np.unique(choices, axis=0)) > 56


@both_stages
def test_a_result_depends_on_the_tokens_in_the_cache_and_on_no_older_one(stage):
    workload = Workload(stage, layers=1, experts=1)
    changed = np.zeros(stage.context + 1)
    for seed in range(20):
        tokens = random_tokens(stage, stage.context + 1, seed)
        other = np.concatenate([-tokens[:1], tokens[1:]])
        changed += (results(workload, tokens)[0] != results(workload, other)[0])[0].any(axis=1)
    assert min(changed[:-1]) >= 17
    assert changed[-1] == 0


@both_stages
def test_queries_and_keys_steer_the_attention(stage):
    steered, even = Workload(stage, 1, 1), Workload(stage, 1, 1)
    even.weights[:, :, 1 : 1 + stage.key] = 0
    tokens = random_tokens(stage, 200)
    difference = results(steered, tokens)[0].astype(int) - results(even, tokens)[0]
    assert difference.any(axis=2).mean() > 0.8
    assert np.abs(difference).mean() > 2


def test_every_bit_of_the_weights_reaches_the_checksum():
    workload = Workload(SMALL, layers=1, experts=1, datasets=1)
    clean, weights = workload.vectors()["checksums"], workload.weights.view(np.uint8).reshape(-1)
    for bit in range(8 * weights.size):
        weights[bit // 8] ^= 1 << bit % 8
        assert not np.array_equal(workload.vectors()["checksums"], clean), bit
        weights[bit // 8] ^= 1 << bit % 8


@pytest.mark.parametrize("layers", [1, 3])
def test_vectors_written_in_pieces_equal_those_held_in_memory(tmp_path, layers):
    workload = Workload(SMALL, layers, experts=2, datasets=3, tokens=None, stop=4500)
    workload.write_vectors(tmp_path / "in", tmp_path / "out")
    written = {file.stem: np.load(file) for file in tmp_path.glob("*/*.npy")}
    held, shorter = workload.vectors(), replace(workload, stop=2100).vectors()
    assert written.keys() == held.keys()
    for port, values in written.items():
        assert np.array_equal(values, held[port])
        assert np.array_equal(values[:, :2100], shorter[port])
    assert written["done"][0, -INTERVAL:].sum() == 1
