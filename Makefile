# Builds in place, or in another folder with `make -f /path/to/Makefile`.
ROOT := $(patsubst %/,%,$(dir $(abspath $(firstword $(MAKEFILE_LIST)))))
VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(ROOT)/ddlrepl.control)

EXTENSION = ddlrepl
MODULE_big = ddlrepl
DATA = $(notdir $(wildcard $(ROOT)/ddlrepl--*.sql))

LAYERS = core pg babelfish capture replay plugin
SOURCES = $(wildcard $(ROOT)/src/*.cpp $(LAYERS:%=$(ROOT)/src/%/*.cpp))
OBJS = $(SOURCES:$(ROOT)/%.cpp=%.o)

PG_CPPFLAGS = -I$(ROOT)/src -DDDLREPL_VERSION='"$(VERSION)"'
PG_CXXFLAGS = -std=c++17 -fvisibility=hidden -fvisibility-inlines-hidden -pthread -MMD -MP
SHLIB_LINK = -lstdc++ -pthread
EXTRA_CLEAN = $(OBJS:.o=.d)

# JIT inlining gains nothing here, and would need clang.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): | folders
.PHONY: folders
folders:
	@mkdir -p $(sort $(dir $(OBJS)))

-include $(OBJS:.o=.d)
