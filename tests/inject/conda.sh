# shellcheck shell=bash
# Packages from conda-forge, cached between runs.
source "$WEFT_SOURCE/scripts/common.sh"

# conda NAME SPEC...: sets $prefix. Cases run side by side, and may want the same one.
conda() {
    local cache=${XDG_CACHE_HOME:-$HOME/.cache}/weft
    mkdir -p "$cache"
    prefix=$({ flock 9 && conda_prefix "$@"; } 9>"$cache/.lock") ||
        skip "conda-forge's ${*:2} cannot be installed here"
}

# conda_glibc VERSION: sets $sysroot.
conda_glibc() {
    [ "$(uname -m)" = x86_64 ] || skip "conda-forge's stacks are used on x86-64 only"
    conda "glibc-$1" "sysroot_linux-64=$1"
    export sysroot=$prefix/x86_64-conda-linux-gnu/sysroot
}
