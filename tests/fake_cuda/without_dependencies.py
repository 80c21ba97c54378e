"""`gatec run`, with a fault planted between it and the bindings: no kernel of a graph waits for any other."""

import sys

from cuda.bindings import driver

from gatec_runtime.cli import main

if __name__ == "__main__":
    add_node = driver.cuGraphAddKernelNode
    driver.cuGraphAddKernelNode = lambda graph, _after, _count, launch: add_node(graph, None, 0, launch)
    sys.exit(main(sys.argv[1:]))
