#!/bin/bash
# Installs the Debian packages that are missing for the named purposes, and says which.
#   packages.sh build|test|extensions|bench|lint|deb|bare ...
# INSTALL_PACKAGES=no turns it off.
set -euo pipefail

[ "${INSTALL_PACKAGES:-}" != no ] || exit 0

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian: docs/contributing/testing.md lists what has to be installed." >&2
  exit 0
fi

give_up() {
  echo "$1" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

installed() {
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

purposes=$*
lists_are_fresh=
update_lists() {
  [ -n "$lists_are_fresh" ] || as_root apt-get update -qq ||
    give_up "Could not update the package lists. Check sudo and the network, or run as root: $0 $purposes"
  lists_are_fresh=1
}

# The major version of Debian's server to use; none when PG_CONFIG names a server from elsewhere.
major=
if bindir=$("${PG_CONFIG:-pg_config}" --bindir 2>/dev/null); then
  if [[ $bindir =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]]; then major=${BASH_REMATCH[1]}; fi
elif [ "${PG_CONFIG:-pg_config}" != pg_config ]; then
  give_up "PG_CONFIG is $PG_CONFIG, which does not run. Set it to a server's pg_config, or leave it out."
else
  update_lists
  major=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
fi

wanted=()
for purpose; do
  case $purpose in
    build)
      wanted+=(freetds-dev g++ make nlohmann-json3-dev python3 python3-psycopg2)
      [ -z "$major" ] || wanted+=("postgresql-$major" "postgresql-server-dev-$major" libpq-dev libkrb5-dev libicu-dev)
      ;;
    test)
      wanted+=(catch2 git help2man locales pgbouncer python3-pytest python3-pytest-xdist)
      [ -z "$major" ] || wanted+=("postgresql-$major-wal2json")
      [ -z "${BABELFISH_PG_CONFIG:-}" ] || wanted+=(freetds-bin)
      ;;
    extensions) [ -z "$major" ] || wanted+=("postgresql-$major-"{cron,partman,postgis-3,repack}) ;;
    bench)
      wanted+=(pgbouncer)
      [ -z "$major" ] || wanted+=(pgcopydb "postgresql-$major-"{wal2json,pgl-ddl-deploy})
      ;;
    lint) wanted+=(black clang-format clang-tidy flake8 mypy shellcheck) ;;
    deb) wanted+=(build-essential debhelper git help2man postgresql-server-dev-all) ;;
    bare) wanted+=(debootstrap git) ;;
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

as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-upgrade "${missing[@]}" ||
  give_up "Could not install those packages. Install them by hand, and then run this again."

# The tests start their own PgBouncer.
if [[ " ${missing[*]} " == *" pgbouncer "* && -d /run/systemd/system ]]; then
  as_root systemctl disable --now pgbouncer
fi
