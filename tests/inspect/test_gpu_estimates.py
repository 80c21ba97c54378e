"""What `inspect` says that a bundle will cost on a GPU. tests/compatibility has the bundles of format 2."""

from gatec.inspect.gpu_estimates import costs
from gatec_runtime.bundle import Bundle
from tests.behaviour.bundles import compile_design


def test_a_bundle_of_this_format_can_be_asked_for_its_memory_when_it_is_an_older_one(tmp_path):
    bundle = Bundle(compile_design(tmp_path, "counter", 1, ["sm_90"]))
    today = costs(bundle, 4096)["sm_90"]["memory_bytes"]
    bundle.is_older = True
    assert costs(bundle, 4096)["sm_90"]["memory_bytes"] == today > 0
