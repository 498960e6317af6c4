# shellcheck shell=bash
# Real stacks: conda-forge's MPI libraries on conda-forge's glibc, under a private loader. The host
# is Debian. Programs are linked as EasyBuild links them, with the override directory first in an
# RPATH.
source "$(dirname "${BASH_SOURCE[0]}")/stack.sh"
source "$(dirname "${BASH_SOURCE[0]}")/conda.sh"
source "$WEFT_SOURCE/tests/support/launchers.sh"

# real_stack GLIBC NAME SPEC...: sets $prefix, $rpath, and what make_loader does.
real_stack() {
    conda_glibc "$1"
    conda "${@:2}"
    make_loader "$sysroot/lib64/ld-linux-x86-64.so.2"
    rpath=$into:$prefix/lib:$sysroot/lib64
}

# stack_link COMPILER ARGUMENT...
stack_link() {
    "$@" -I"$prefix/include" -L"$prefix/lib" -Wl,--allow-shlib-undefined \
        -Wl,--disable-new-dtags,-rpath,"$rpath",--dynamic-linker,"$loader"
}

# Builds ./ranks, which sums the ranks and saves each one's maps.
build_ranks() {
    cat >ranks.c <<'END'
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv)
{
    int size, rank, sum;
    char name[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&(int){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d, sum %d\n", rank, size, sum);
    snprintf(name, sizeof name, "maps.%d", rank);
    FILE *from = fopen("/proc/self/maps", "r"), *to = fopen(name, "w");
    for (int c; (c = getc(from)) != EOF;)
        putc(c, to);
    fclose(to);
    return MPI_Finalize();
}
END
    stack_link gcc -B"$sysroot/usr/lib64" --sysroot="$sysroot" ranks.c -o ranks -lmpi
}

# runs_job LAUNCHER...: ./ranks runs as one job of two, without the variable that mpirun may set.
runs_job() {
    rm -f maps.?
    expect 0 isolated "$@" env -u LD_LIBRARY_PATH ./ranks
    contains out "rank 0 of 2, sum 3"
    contains out "rank 1 of 2, sum 3"
}

# maps_have FILE..., maps_lack FILE...: in both ranks.
maps_have() {
    local file maps
    for file; do for maps in maps.0 maps.1; do contains "$maps" "$(realpath -e "$file")"; done; done
}

maps_lack() {
    local file maps
    for file; do for maps in maps.0 maps.1; do lacks "$maps" "$(realpath -e "$file")"; done; done
}
