#!/bin/bash
# Checks all code (lint.sh lint), or rewrites it with the formatters (lint.sh format).
set -uo pipefail
cd "$(dirname "$0")/.." || exit

mapfile -t cpp < <(find src test -name '*.cpp' -o -name '*.hpp' | sort)
mapfile -t shell < <(grep -rlE '^#!/bin/(ba)?sh' .ci debian scripts test)

if [ "${1:-lint}" = format ]; then
  clang-format -i "${cpp[@]}" && black -q scripts test
  exit
fi

failed=()
check() {
  echo "== $1"
  "$@" || failed+=("$1")
}

# shellcheck disable=SC2317  # called through check
clang_tidy() {
  local pg_config=${PG_CONFIG:-pg_config}
  printf '%s\n' "${cpp[@]}" | grep '\.cpp$' | grep -v test/unit/main.cpp |
    xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- -std=c++20 -Wall -Wextra -Wno-unused-parameter \
      -D_GNU_SOURCE -DDDLREPL_VERSION='"lint"' -Isrc \
      -isystem "$("$pg_config" --includedir-server)" -isystem "$("$pg_config" --includedir)" 2>&1 |
    sed '/ warnings\? generated\.$/d'
}

check clang-format --dry-run -Werror "${cpp[@]}"
check shellcheck "${shell[@]}"
check black -q --check --diff scripts test
check flake8 scripts test
check mypy scripts test/conftest.py test/suite.py test/harness test/workloads
check scripts/check_includes.py
check clang_tidy

if [ ${#failed[@]} -gt 0 ]; then
  echo "failed: ${failed[*]}"
  exit 1
fi
