# Builds obj_dir/layer_rtl.so under the current folder:  make -f designs/mixed/verilator.mk
# The C++ library is linked in, so that a bundle needs nothing more on the machine that runs it.
EXPERTS ?= 8
PYTHON ?= python3

HERE := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))
HEADERS := $(shell $(PYTHON) -c 'import gatec_runtime; print(gatec_runtime.__path__[0])')/native

.PHONY: library
library:
	verilator --cc --exe --build --savable -Wno-fatal -Wno-lint --top-module expert_layer -GEXPERTS=$(EXPERTS) \
	    -CFLAGS '-fPIC -I$(HEADERS)' -LDFLAGS '-shared -static-libstdc++ -Wl,--exclude-libs,ALL' -o layer_rtl.so \
	    $(HERE)/weights.vlt $(HERE)/../transformer/chip.v $(HERE)/../transformer/stage.v $(HERE)/layer_rtl.cpp
