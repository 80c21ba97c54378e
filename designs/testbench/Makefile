# One design and two testbenches, each run in three ways:
#
#   make icarus DUT=rtl     make verilator DUT=gates     make cocotb DUT=gatec
DUT ?= gatec
BUILD := $(CURDIR)/build

ifeq ($(DUT),rtl)
  DESIGN := $(CURDIR)/fifo.v
else ifeq ($(DUT),gates)
  DESIGN := $(BUILD)/netlist.v $(CURDIR)/cells.v
else ifeq ($(DUT),gatec)
  DESIGN := $(BUILD)/export/model.v
  ICARUS_ARGS := -L $(BUILD)/export -m gatec
  VERILATOR_ARGS := $(BUILD)/export/libgatec.so
else
  $(error DUT is rtl, gates or gatec)
endif

.PHONY: icarus verilator cocotb

icarus: $(DESIGN) | $(BUILD)
	iverilog -g2012 $(ICARUS_ARGS) bench.v $(DESIGN) -o $(BUILD)/$(DUT).vvp
	vvp $(BUILD)/$(DUT).vvp

verilator: $(DESIGN) | $(BUILD)
	verilator --binary --timing --top-module bench --Mdir $(BUILD)/verilator-$(DUT) bench.v $(DESIGN) $(VERILATOR_ARGS)
	$(BUILD)/verilator-$(DUT)/Vbench

# cocotb 1.9 does not fail when a test does, so the results are read here.
cocotb: $(DESIGN) | $(BUILD)
	COMPILE_ARGS="$(ICARUS_ARGS)" $(MAKE) -f $(shell cocotb-config --makefiles)/Makefile.sim SIM=icarus \
	    VERILOG_SOURCES="$(DESIGN)" TOPLEVEL=fifo MODULE=cocotb_test SIM_BUILD=$(BUILD)/cocotb-$(DUT) \
	    COCOTB_RESULTS_FILE=$(BUILD)/results.xml
	! grep -q '<failure' $(BUILD)/results.xml

$(BUILD)/export/model.v: netlist.v.gz cells.v
	gatec export netlist.v.gz -v cells.v -o $(BUILD)/export

$(BUILD)/netlist.v: netlist.v.gz | $(BUILD)
	gzip -dc $< > $@

$(BUILD):
	mkdir -p $@
