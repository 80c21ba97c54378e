from benchmarks import exchange


def test_the_benchmark_cuts_between_its_stages(capsys):
    exchange.main(["--cycles", "20", "--repeats", "1"])
    _, ring, apart, cost = capsys.readouterr().out.splitlines()
    assert (ring.split()[0], apart.split()[0]) == ("14,000", "0")
    assert cost.startswith("the exchange:")
