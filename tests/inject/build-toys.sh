# shellcheck shell=bash
# Builds, in the working directory, what toy_mpi copies.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

loader=/set/by/each/case
build_mpi
