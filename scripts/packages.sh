#!/bin/bash
# Installs the Debian packages that are missing for the named purposes, and says which.
#   packages.sh build|test|bench|lint|deb ...
set -euo pipefail

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian: docs/testing.md lists what has to be installed." >&2
  exit 0
fi

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

installed() {
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

lists_are_fresh=
update_lists() {
  [ -n "$lists_are_fresh" ] || as_root apt-get update -qq
  lists_are_fresh=1
}

# The major version of Debian's server to use; none when PG_CONFIG names a server from elsewhere.
major=
if bindir=$("${PG_CONFIG:-pg_config}" --bindir 2>/dev/null); then
  if [[ $bindir =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]]; then major=${BASH_REMATCH[1]}; fi
elif [ "${PG_CONFIG:-pg_config}" != pg_config ]; then
  echo "PG_CONFIG is $PG_CONFIG, which does not run." >&2
  exit 1
else
  update_lists
  major=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
fi

wanted=()
for purpose; do
  case $purpose in
    build)
      wanted+=(g++ make nlohmann-json3-dev python3 python3-psycopg2)
      [ -z "$major" ] || wanted+=("postgresql-$major" "postgresql-server-dev-$major" libpq-dev)
      ;;
    test)
      wanted+=(catch2 python3-pytest python3-pytest-xdist)
      [ -z "$major" ] || wanted+=("postgresql-$major-wal2json")
      [ -z "${BABELFISH_PG_CONFIG:-}" ] || wanted+=(freetds-bin)
      ;;
    postgis) [ -z "$major" ] || wanted+=("postgresql-$major-postgis-3") ;;
    bench) [ -z "$major" ] || wanted+=("postgresql-$major-wal2json" "postgresql-$major-pgl-ddl-deploy") ;;
    lint) wanted+=(black clang-format clang-tidy flake8 mypy shellcheck) ;;
    deb) wanted+=(build-essential debhelper git postgresql-server-dev-all) ;;
    *) echo "unknown purpose: $purpose" >&2 && exit 2 ;;
  esac
done

missing=()
for package in "${wanted[@]}"; do
  installed "$package" || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing missing packages: ${missing[*]}"
update_lists

# Debian would otherwise create and start a cluster along with the server.
no_cluster=/etc/postgresql-common/createcluster.d/ddlrepl-setup.conf
trap 'as_root rm -f $no_cluster' EXIT
as_root mkdir -p "$(dirname $no_cluster)"
echo 'create_main_cluster = false' | as_root tee $no_cluster >/dev/null

as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-upgrade "${missing[@]}"
