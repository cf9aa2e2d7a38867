#!/bin/bash
# Follows the docs as an ordinary user on a minimal Debian 12 that has only sudo, make and git, to find
# dependencies that nobody declared. Each stage gets a new copy of that system and a clone of the last commit.
#   bare_machine.sh [demo] [test] [install] [deb]
# It needs root. BARE_SYSTEM names a folder in which the minimal system is kept between runs, MIRROR the
# Debian mirror, and BARE_ENVIRONMENT settings for the stages, such as OPTIMIZE=0.
set -euo pipefail
source=$(readlink -f "$(dirname "$0")/..")

# The commands of a stage, which run in the clone.
commands_of() {
  case $1 in
    demo | test) echo "make $1" ;;
    install)
      # The first block of commands in the docs, as it stands there, and then the tests of what it installed.
      awk '/^```$/ && inside { exit } inside; /^```sh$/ { inside = 1 }' "$source/docs/installing.md"
      echo 'pg_virtualenv -t -o wal_level=logical make installcheck'
      ;;
    deb)
      # Only what debian/control declares.
      echo 'sed s/PGVERSION/15/ debian/control.in >debian/control'
      echo 'sudo apt-get update'
      echo 'sudo apt-get build-dep .'
      echo 'make deb INSTALL_PACKAGES=no'
      echo 'sudo apt-get install ./build/deb/postgresql-15-ddlrepl_*.deb'
      echo 'ddlrepl --version'
      echo 'zgrep -q clone /usr/share/man/man1/ddlrepl.1.gz'
      # This takes the package that has just been built, and builds the source archive.
      echo 'make --assume-old=deb check-packages'
      ;;
    *) echo "There is no stage $1. Choose from demo, test, install and deb." >&2 && return 2 ;;
  esac
}

make_minimal_system() {
  echo "== Making a minimal Debian 12 in $1"
  if ! debootstrap --variant=minbase --include=sudo,make,git bookworm "$1" ${MIRROR:+"$MIRROR"} >"$work/log" 2>&1; then
    tail "$work/log" >&2
    echo "debootstrap failed. Check the network, or set MIRROR to a Debian mirror." >&2
    exit 1
  fi
}

prepare_stage() {
  local root=$1
  cp -a "$system" "$root"
  cp /etc/hosts /etc/resolv.conf "$root/etc/"
  # The stage shares this machine's network, so its packages must not start servers.
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
  printf 'APT::Get::Assume-Yes "true";\nAPT::Install-Recommends "false";\n' >"$root/etc/apt/apt.conf.d/unattended"
  echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
  chroot "$root" useradd --create-home user
  git -c safe.directory='*' clone --quiet --no-local "$source" "$root/home/user/ddlrepl"
  chroot "$root" chown -R user: /home/user
}

# In namespaces of its own, a stage's mounts and processes end with it.
run_stage() {
  local root=$1 commands=$2
  # shellcheck disable=SC2016,SC2086  # the inner shell expands its arguments, and the settings are separate words
  unshare --mount --pid --ipc --fork --kill-child sh -ec '
      mount -t proc proc "$0/proc"
      mount -t tmpfs tmpfs "$0/dev/shm"
      mount -t devpts -o newinstance,ptmxmode=666 devpts "$0/dev/pts"
      exec chroot --userspec=user:user "$0" "$@"' "$root" \
    env -i -C /home/user/ddlrepl HOME=/home/user USER=user PATH=/usr/local/bin:/usr/bin:/bin ${BARE_ENVIRONMENT:-} \
    bash -exc "$commands" </dev/null
}

[ $# -gt 0 ] || set -- demo test install deb
for stage; do commands_of "$stage" >/dev/null; done
if [ "$(id -u)" != 0 ]; then
  echo "This makes a chroot, which needs root. Run it with sudo." >&2
  exit 1
fi

work=$(mktemp -d /var/tmp/ddlrepl-bare-XXXXXX)
trap 'rm -rf --one-file-system "$work"' EXIT
system=${BARE_SYSTEM:-$work/minimal}
[ -x "$system/usr/bin/git" ] || make_minimal_system "$system"

for stage; do
  echo "== $stage"
  prepare_stage "$work/$stage"
  if ! run_stage "$work/$stage" "$(commands_of "$stage")"; then
    echo "The stage $stage failed. If it lacked a package, declare that in scripts/packages.sh, docs/ and debian/." >&2
    exit 1
  fi
  rm -rf --one-file-system "${work:?}/$stage"
done
echo "Passed on a bare machine: $*"
