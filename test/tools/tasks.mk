# Goals that build in build/ and run on throw-away clusters. docs/testing.md describes them.
export PG_CONFIG
TOOLS = $(ROOT)/test/tools
PYTHON ?= /usr/bin/python3
TOOL = PYTHONPATH=$(ROOT)/test PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m

.PHONY: $(TASKS)

test:
	@$(TOOLS)/packages.sh build test
	@$(ROOT)/test/run

demo:
	@$(TOOLS)/packages.sh build
	@$(TOOL) tools.demo $(if $(KEEP),--keep)

fuzz regress stress:
	@$(TOOLS)/packages.sh build
	@$(TOOL) tools.$@ $(ARGS)

bench:
	@$(TOOLS)/packages.sh build bench
	@$(TOOL) tools.bench $(ARGS)

lint format:
	@$(TOOLS)/packages.sh build test lint
	@$(TOOLS)/lint.sh $@

check-packages: dist deb
	@$(TOOL) tools.check_packages $(ARCHIVE) $(ROOT)/build/deb
