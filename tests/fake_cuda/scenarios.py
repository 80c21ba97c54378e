"""Programs that use the driver well or badly. Each runs in a process of its own, and prints its result as JSON."""

import json
import sys
from pathlib import Path

from cuda.bindings import driver

from tests.fake_cuda.card import Card, DriverError, call, result_of

GLOBAL = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL


def kernel(image, name, values, result_count, blocks, threads, count):
    card = Card(image)
    results = card.empty(result_count)
    card.launch(name, blocks, threads, card.upload(values), results, count)
    return card.download(results, result_count)


def load(image):
    return result_of(Card, image)


def devices(image):
    Card()
    return {
        "count": call("cuDeviceGetCount"),
        "name": call("cuDeviceGetName", 100, 0).partition(b"\0")[0].decode(),
        "memory": call("cuMemGetInfo"),
        "allocations": [result_of(call, "cuMemAlloc", 600_000) for _ in range(2)],
    }


def two_increments_in_a_graph(image, dependent):
    card = Card(image)
    first, second, third = (card.upload([start] * 4) for start in (10, 20, 30))
    graph = call("cuGraphCreate", 0)
    node = card.add_node(graph, [], "increment", 4, first, second, 4)
    card.add_node(graph, [node] if dependent else [], "increment", 4, second, third, 4)
    card.run_graph(graph)
    return card.download(third, 1)


def two_increments_on_two_streams(image, dependent, captured):
    card = Card(image)
    first, second, third = (card.upload([start] * 4) for start in (10, 20, 30))
    side, event = card.new_stream(), call("cuEventCreate", 0)
    if captured:
        call("cuStreamBeginCapture", card.stream, GLOBAL)
    call("cuEventRecord", event, card.stream)
    call("cuStreamWaitEvent", side, event, 0)
    card.launch("increment", 1, 4, first, second, 4, stream=side)
    if dependent:
        call("cuEventRecord", event, side)
        call("cuStreamWaitEvent", card.stream, event, 0)
    card.launch("increment", 1, 4, second, third, 4)
    if captured:
        card.run_graph(call("cuStreamEndCapture", card.stream))
    return card.download(third, 1)


def pinned_copies(image):
    card = Card()
    source, target, between = card.pinned(1), card.pinned(1), card.empty(1)
    source[0], target[0] = 1, 0
    call("cuMemcpyHtoDAsync", between, source, 4, card.stream)
    call("cuMemcpyDtoHAsync", target, between, 4, card.stream)
    source[0] = 2
    before = int(target[0])
    call("cuStreamSynchronize", card.stream)
    return [before, int(target[0])]


def misuse(image):
    card = Card(image)
    words = card.empty(4)
    results = {
        "long copy": result_of(card.download, words, 5),
        "large block": result_of(card.launch, "increment", 1, 1025, words, words, 4),
        "host address": result_of(call, "cuMemsetD8", 4096, 0, 1),
    }
    for name, argument in ("cuMemAlloc", 4), ("cuStreamSynchronize", card.stream):
        call("cuStreamBeginCapture", card.stream, GLOBAL)
        results[name] = [result_of(call, name, argument), result_of(call, "cuStreamEndCapture", card.stream)]
    call("cuMemFree", words)
    card.launch("increment", 1, 4, words, words, 4)
    results["freed"] = [result_of(call, "cuCtxSynchronize"), result_of(card.empty, 1)]
    return results


def three_launches_on_each_device(image):
    results = []
    for device in range(2):
        card = Card(image, device)
        words = card.empty(1)
        results.append([result_of(card.launch, "increment", 1, 1, words, words, 1) for _ in range(3)])
    return results


if __name__ == "__main__":
    try:
        outcome = globals()[sys.argv[1]](Path(sys.argv[2]).read_bytes(), *json.load(sys.stdin))
    except DriverError as error:
        outcome = error.args[0]
    print(json.dumps(outcome))
