# Builds in place, or in another folder with `make -f /path/to/Makefile`.
ROOT := $(patsubst %/,%,$(dir $(abspath $(firstword $(MAKEFILE_LIST)))))
VERSION_OF_DDLREPL := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(ROOT)/ddlrepl.control)

PG_CONFIG ?= pg_config

# These goals start from a machine that may not have PostgreSQL yet, so they do without PGXS.
TASKS = test demo fuzz regress stress switchovers bench lint format dist deb check-packages check-bare
ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)
include $(ROOT)/scripts/tasks.mk $(ROOT)/debian/packages.mk
else

EXTENSION = ddlrepl
MODULE_big = ddlrepl
DATA_built = ddlrepl--$(VERSION_OF_DDLREPL).sql
DATA = $(filter-out $(DATA_built),$(notdir $(wildcard $(ROOT)/ddlrepl--*.sql)))

ALL_OBJS := $(patsubst $(ROOT)/%.cpp,%.o,$(sort $(shell find $(ROOT)/src -name '*.cpp')))
OBJS = $(filter-out src/cli/%,$(ALL_OBJS))
CORE_OBJS = $(filter src/core/%,$(OBJS))
UNIT_TEST_OBJS = $(patsubst $(ROOT)/%.cpp,%.o,$(wildcard $(ROOT)/test/unit/*.cpp))
UNIT_OBJS = $(UNIT_TEST_OBJS) $(CORE_OBJS)

PG_CPPFLAGS = -I$(ROOT)/src -DDDLREPL_VERSION='"$(VERSION_OF_DDLREPL)"'
PG_CXXFLAGS = -std=c++20 -fvisibility=hidden -fvisibility-inlines-hidden -pthread -MMD -MP
# Without preloading, each session loads the library. Its references to itself are bound now, to spare it those look-ups.
SHLIB_LINK = -lstdc++ -pthread -Wl,-Bsymbolic
EXTRA_CLEAN = $(OBJS:.o=.d) $(UNIT_OBJS) $(UNIT_OBJS:.o=.d) unit-tests

ifdef WERROR
PG_CXXFLAGS += -Werror
endif
ifdef SANITIZE
PG_CXXFLAGS += -fsanitize=address,undefined -fno-omit-frame-pointer
PG_LDFLAGS += -fsanitize=address,undefined
endif

# JIT inlining gains nothing here, and would need clang.
override with_llvm = no

# `make installcheck` needs a running server with wal_level = logical. pg_regress of 14 and 15 looks for sql/ and
# expected/ in one folder, so links to both are put together in build/installcheck.
REGRESS = $(sort $(basename $(notdir $(wildcard $(ROOT)/test/sql/*.sql))))
REGRESS_OPTS = --inputdir=build/installcheck
REGRESS_PREP = prepare-installcheck

ADVICE = Check that the packages listed in docs/installing.md are installed.
OR_ADVISE = || { echo '$(ADVICE)' >&2; exit 1; }

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error $(PG_CONFIG) does not lead to a server's build files. Set PG_CONFIG, or see docs/installing.md for the packages)
endif
include $(PGXS)

# A new major version may compile, and yet have statements or catalogs that ddlrepl would misread.
ifeq ($(filter 14 15 16 17 18,$(MAJORVERSION)),)
$(error ddlrepl supports PostgreSQL 14 to 18, but $(PG_CONFIG) belongs to $(MAJORVERSION). Set PG_CONFIG to another)
endif

# These flags come last, after those of the server's build. Describing variables and types to a debugger takes a third
# of the compiler's time, and a backtrace needs only the lines.
ifeq ($(OPTIMIZE),0)
override CPPFLAGS += -O0 -g0 -U_FORTIFY_SOURCE
else ifndef FULL_DEBUG_INFO
override CPPFLAGS += $(if $(filter -g,$(CXXFLAGS)),-g1)
endif

# This is the usual recipe, with the advice. It shows the compiler's command alone, unless make was told to be silent.
define compile
$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,$(info $(COMPILE.cc) $(1) -o $@ $<))
@$(COMPILE.cc) $(1) -o $@ $< $(OR_ADVISE)
endef

# GCC is faster if it collects no garbage below 512 MB, which most files never reach.
IS_GCC = $(findstring g++,$(subst clang++,,$(CXX)))
LAZY_COLLECTOR = $(if $(IS_GCC),--param=ggc-min-heapsize=524288)
%.o: %.cpp
	$(call compile,$(if $(filter %.gch,$^),-include $(PRECOMPILED) $(LAZY_COLLECTOR)))

# A new installation runs the first script and all updates in one. The first one inserts a row, which would stop each
# plain subscriber of FOR ALL TABLES, so here the table is unlogged for that moment.
$(DATA_built): $(ROOT)/ddlrepl--1.0.sql $(sort $(wildcard $(ROOT)/ddlrepl--*--*.sql))
	sed 's/^INSERT INTO \(ddlrepl.node\) .*/ALTER TABLE \1 SET UNLOGGED; & ALTER TABLE \1 SET LOGGED;/' $^ >$@

.PHONY: prepare-installcheck
prepare-installcheck:
	@level=$$('$(bindir)/psql' -XAt -d postgres -c 'SHOW wal_level') || \
	  { echo 'Start the server, or point PGHOST, PGPORT and PGUSER at it.' >&2; exit 1; }; \
	[ "$$level" = logical ] || \
	  { echo "The server has wal_level = $$level. Set it to logical, and restart the server." >&2; exit 1; }
	@mkdir -p build/installcheck && ln -sfn $(ROOT)/test/sql $(ROOT)/expected build/installcheck/

COMPILER = $(CXX) $(CXXFLAGS)

# A server that was built elsewhere may name a compiler that is not installed here.
ifeq ($(shell command -v $(firstword $(CXX))),)
CC = gcc
CXX = g++
override CXXFLAGS := $(filter-out -fexcess-precision=%,$(CXXFLAGS))
# Its headers may also ask for xlocale.h, which glibc has folded into locale.h.
override CPPFLAGS += -idirafter build/include
folders: build/include/xlocale.h
build/include/xlocale.h:
	@mkdir -p $(@D) && echo '#include <locale.h>' >$@
endif

# Look for sources only: objects of a build in place must not stand in for those of this one.
VPATH =
vpath %.cpp $(ROOT)
vpath %.control $(ROOT)
$(foreach script,$(DATA),$(eval vpath $(script) $(ROOT)))

-include $(ROOT)/src/cli/cli.mk $(wildcard $(ROOT)/src/babelfish/*.mk)

# When it optimizes, GCC 12 takes the joining of long strings for a write past the buffer that short ones have.
$(OBJS) $(CLI_OBJS): override CXXFLAGS += $(if $(IS_GCC),-Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread)

# The standard headers that most files need are compiled once. `make PRECOMPILED=` does without, as ccache prefers.
PRECOMPILED = build/standard.hpp
COMMON_HEADERS = algorithm array chrono functional map memory optional set span string variant vector
ifneq ($(PRECOMPILED),)
EXTRA_CLEAN += $(PRECOMPILED) $(PRECOMPILED).gch $(PRECOMPILED).d
$(OBJS) $(CLI_OBJS): $(PRECOMPILED).gch
$(PRECOMPILED).gch: $(PRECOMPILED)
	$(call compile,-x c++-header)
$(PRECOMPILED):
	@mkdir -p $(@D) && printf '#include <%s>\n' $(COMMON_HEADERS) >$@
endif

# The manual page is made from the command's --help, where help2man is installed.
MANUAL = $(DESTDIR)$(shell $(PG_CONFIG) --mandir)/man1
EXTRA_CLEAN += ddlrepl.1
ifneq ($(shell command -v help2man),)
all: ddlrepl.1
install: install-manual
endif
uninstall: uninstall-manual

# help2man recognises the forms of a command only in the GNU style, with "or:" before each further one.
GNU_STYLE_USAGE = sed -z 's/Usage:\n /Usage:/; s/\n  ddlrepl /\n  or: ddlrepl /g'
ddlrepl.1: $(CLI) $(ROOT)/docs/ddlrepl.h2m
	help2man --no-info --include=$(ROOT)/docs/ddlrepl.h2m --help-option="--help | $(GNU_STYLE_USAGE)" -o $@ $(CLI)

.PHONY: install-manual uninstall-manual
install-manual: ddlrepl.1
	$(MKDIR_P) '$(MANUAL)'
	$(INSTALL_DATA) $< '$(MANUAL)/'
uninstall-manual:
	rm -f '$(MANUAL)/ddlrepl.1'

$(OBJS) $(UNIT_OBJS): | folders
.PHONY: folders
folders:
	@mkdir -p $(sort $(dir $(OBJS) $(UNIT_OBJS)))

$(UNIT_TEST_OBJS): override CXXFLAGS += -O0 -U_FORTIFY_SOURCE
unit-tests: $(UNIT_OBJS)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^

-include $(OBJS:.o=.d) $(UNIT_OBJS:.o=.d)

endif
