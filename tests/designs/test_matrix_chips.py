import numpy as np
import pytest

from gatec import cli
from gatec.designs import check
from gatec_runtime.bundle import Bundle


@pytest.mark.parametrize(("chip", "size"), [("systolic", 2), ("tensor_cores", 1), ("mesh", 3)])
def test_a_chip_in_one_part_matches_its_model(chip, size, capsys):
    assert check.main([chip, "--size", str(size), "--datasets", "5"]) == 0
    assert "5 of 5 exact" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("chip", "size", "best_cut"),
    [("systolic", 16, 3 * 16 * 8), ("tensor_cores", 8, 3 * 8 * 128), ("mesh", 8, 4 * 8 * 24)],
)
def test_one_matrix_product_is_split_across_four_equal_parts(chip, size, best_cut, tmp_path, capsys):
    assert check.main([chip, "--size", str(size), "--parts", "4", "--keep", str(tmp_path)]) == 0
    assert "64 of 64 exact" in capsys.readouterr().out
    plan = Bundle(tmp_path / "bundle").plan
    assert [part.gates for part in plan.parts] == pytest.approx([plan.gates / 4] * 4, rel=0.05)
    assert 0 < plan.crossing_signals <= 1.25 * best_cut


def test_the_mesh_fails_with_one_wrong_route(tmp_path):
    assert check.main(["mesh", "--size", "3", "--keep", str(tmp_path)]) == 0
    schedules = np.load(tmp_path / "image0.npy")
    schedules[4, 1] = 0
    np.save(tmp_path / "wrong.npy", schedules)
    files = [f"--stimulus={tmp_path}/stimulus.npz", f"--expect={tmp_path}/expected.npz"]
    assert cli.main(["run", f"{tmp_path}/bundle", *files, f"--image=*.schedule={tmp_path}/wrong.npy"]) == 1
