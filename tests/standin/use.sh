# shellcheck shell=bash
# standin_use PROFILE [FAULTS]: puts the stand-in under every later command that heeds WEFT_LIBFABRIC.
standin_use() {
    local standin=$WEFT_BUILD/test/libweft-standin.so
    [ "${WEFT_LIBFABRIC:-}" = "$standin" ] || export WEFT_STANDIN_LIBFABRIC=${WEFT_LIBFABRIC:-}
    export WEFT_LIBFABRIC=$standin WEFT_STANDIN=$1 WEFT_STANDIN_FAULTS=${2:-}
}
