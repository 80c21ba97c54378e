from pathlib import Path

import pytest

import gatec


@pytest.fixture(scope="package")
def bundles(tmp_path_factory):
    """The folder of chip.v's bundle, compiled once for each choice of parts and target."""
    folder = tmp_path_factory.mktemp("observe")

    def bundle(parts=1, target="cpu"):
        output = folder / f"{target}-{parts}"
        if not output.exists():
            source = Path(__file__).with_name("chip.v")
            gatec.compile(source, top="top", clocks=["clk"], parts=parts, targets=[target], output=output)
        return output

    return bundle
