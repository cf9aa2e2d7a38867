# Goals that build in build/ and run on throw-away clusters. docs/contributing/testing.md describes them.
export PG_CONFIG
SCRIPTS = $(ROOT)/scripts
PYTHON ?= /usr/bin/python3
RUN_MODULE = $(PYTHON) $(SCRIPTS)/launch.py

.PHONY: $(TASKS)

test:
	@$(SCRIPTS)/packages.sh build test
	@$(ROOT)/test/run

demo:
	@$(SCRIPTS)/packages.sh build
	@BATCH=$${BATCH-1} OPTIMIZE=$${OPTIMIZE-0} $(RUN_MODULE) scripts.demo $(if $(KEEP),--keep)

fuzz regress stress switchovers:
	@$(SCRIPTS)/packages.sh build
	@$(RUN_MODULE) workloads.$@ $(ARGS)

bench:
	@$(SCRIPTS)/packages.sh build bench
	@$(RUN_MODULE) scripts.bench $(ARGS)

lint format:
	@$(SCRIPTS)/packages.sh build test lint
	@$(SCRIPTS)/lint.sh $@

check-bare:
	@$(SCRIPTS)/packages.sh bare
	@$(SCRIPTS)/bare_machine.sh $(ARGS)

check-packages: dist deb
	@$(SCRIPTS)/packages.sh build
	@$(RUN_MODULE) scripts.check_packages $(ARCHIVE) $(ROOT)/build/deb
