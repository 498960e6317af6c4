# shellcheck shell=bash
# The toy stack, laid out as a conda environment: nothing in it searches an override directory.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

activate=etc/conda/activate.d/zz-weft-activate.sh

toy_env() {
    toy_mpi
    mkdir stack/{bin,conda-meta}
    echo "+conda-forge::openmpi" >stack/conda-meta/history
    # shellcheck disable=SC2016 # for the loader
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib:$ORIGIN/../libc' --output stack/bin/app app
}

apply_env() { expect "$1" weft inject apply --json --env stack "${@:2}"; }

# shellcheck source=/dev/null
activate() { source "${1:-stack}/$activate"; }

# shellcheck source=/dev/null
deactivate() { source "stack/${activate//activate/deactivate}"; }
