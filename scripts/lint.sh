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
  "${PYTHON:-/usr/bin/python3}" scripts/launch.py scripts.tidy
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
