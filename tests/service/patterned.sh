# shellcheck shell=bash
# Writers and readers of patterned.c. The readers run on the MXL SDK if MXL_PEER names its lib/.
# shellcheck source=service.sh
source "$(dirname "${BASH_SOURCE[0]}")/service.sh"

patterned=$WEFT_BUILD/test/patterned
# shellcheck disable=SC2034 # for the tests that source this
reader=(env ${MXL_PEER:+"LD_LIBRARY_PATH=$MXL_PEER"} "$patterned" read)

# flow HOST N: prints its id.
flow() { printf '%08d-0000-4000-8000-%012d' "$1" "$2"; }

kib_of() { du -sk "$1/$2.mxl-flow" | cut -f1; }

# takes_at_most KIB DOMAIN ID
takes_at_most() { (($(kib_of "$2" "$3") <= $1)); }

# carries NAME ID...: just these mirrors have a link.
carries() {
    shows "$1" "[.flows[] | select(.role == \"mirror\" and .links != []) | .id] ==
        (\"${*:2}\" | split(\" \") | sort)"
}
