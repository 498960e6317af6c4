# shellcheck shell=bash
# What the scripts share: the root of the tree, and installing what a job needs.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() { echo "${0##*/}: $*" >&2; }

die() {
    say "$@"
    exit 1
}

# Prints the comment at the top of the running script.
print_help() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

# install_for JOB...: installs the packages of packages.txt that are missing.
install_for() {
    local job package missing=() as_root=()
    while read -r job package; do
        [[ " $* " != *" $job "* ]] || is_installed "$package" || missing+=("$package")
    done < <(grep '^[a-z]' "$root/scripts/packages.txt")
    ((${#missing[@]} > 0)) || return 0

    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu; install your system's equivalents of: ${missing[*]}"
        return 0
    fi
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq >&2 || say "cannot refresh the package lists; going on"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
        -o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}" >/dev/null ||
        die "cannot install ${missing[*]}"
}

# conda_prefix NAME SPEC...: prints the path of a cached environment with those conda-forge
# packages, making it first if need be. Fails if micromamba or the packages cannot be had.
conda_prefix() {
    local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/weft/$1
    shift
    if [ "$(cat "$prefix/.specs" 2>/dev/null)" != "$*" ]; then
        command -v micromamba >/dev/null || return 1
        rm -rf "$prefix"
        micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2 || return 1
        echo "$*" >"$prefix/.specs"
    fi
    echo "$prefix"
}
