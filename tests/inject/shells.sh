# shellcheck shell=bash
# An environment's activation in Lmod, and in shells other than bash.
source "$(dirname "${BASH_SOURCE[0]}")/toy_env.sh"

# activates_in INTERPRETER... with the lines $on and $off: both kinds of variable come and go.
activates_in() {
    toy_env
    module stack/lib/libefa-fi.so ""
    library stack/lib/libopen-pal.so.80 ""
    mpi_library stack "" stack/lib/libopen-pal.so.80
    apply_env 0 --into "site files" host/lib/libfabric.so.1
    printf '%s\n' "$on" "$on" stack/bin/app "env >during" "$off" stack/bin/app "env >after" >script
    expect 0 env FI_PROVIDER_PATH=/own PMIX_MCA_pmdl_ompi_include_envars=OWN HOME="$PWD" "$@" script
    [ "$(xargs <out)" = "stack host stack stack" ] || fail "it printed $(cat out err)"
    grep -qxF "FI_PROVIDER_PATH=$PWD/host/lib/libfabric" during
    contains during "_include_envars=OMPI_*,OPAL_*,LD_AUDIT,FI_PROVIDER_PATH,PATH,OWN"
    [ "$(grep -E '^(LD_AUDIT|FI_|PMIX_|_WEFT)' after | sort | xargs)" = \
        "FI_PROVIDER_PATH=/own PMIX_MCA_pmdl_ompi_include_envars=OWN" ] || fail "left: $(cat after)"
}

# sources_in COMMAND SUFFIX INTERPRETER...
sources_in() {
    local on="$1 './site files/${activate%sh}$2'" off
    off=${on//activate/deactivate}
    need "$3"
    activates_in "${@:3}"
}

test_dash() { sources_in . sh dash -eu; }

test_tcsh() { sources_in source csh tcsh -f; }

test_fish() { sources_in source fish fish --no-config; }

test_lmod() {
    local start=/usr/share/lmod/lmod/init/bash off="module unload weft-inject"
    local on=". $start; module use \"\$PWD/site files/etc/modulefiles\"; module load weft-inject"
    [ -e $start ] || skip "Lmod is not installed"
    activates_in bash
    bash -c "$on; module whatis weft-inject" 2>err
    contains err "libraries of the host"
}

run_case "$@"
