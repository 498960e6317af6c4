# shellcheck shell=bash
# What comes from where, and whether the model of the loader agrees with the loader.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

test_planning_changes_and_runs_nothing() {
    need_strace
    toy_mpi
    snapshot stack host >before
    ASAN_OPTIONS=detect_leaks=0 expect 0 strace -f -o calls -e trace=%process,%file \
        weft inject plan --app ./app host
    [ "$(grep -cE 'exec|fork|clone' <(cut -d '(' -f 1 calls))" = 1 ] || fail "$(cat calls)"
    ! grep -E 'O_WRONLY|O_RDWR|O_CREAT|mkdir|symlink' calls || fail "it wrote"
    grep -qE "libmpi.so.40 +host +$PWD/host/lib/libmpi.so.40 +\(in $PWD/host; stub\)" out ||
        fail "no such row: $(cat out)"
    contains out "In $into:"
    snapshot stack host | cmp - before
}

test_the_stack_keeps_what_will_do_and_its_libc() {
    toy_mpi
    library stack/lib/libz.so.1 "$(says z stack)"
    library stack/lib/libold.so.1 "$(says old stack)"
    library host/lib/libz.so.1 "$(says z host)"
    library host/lib/libold.so.1 "$(says old host) $(says new host)"
    library host/lib/libonly.so.1 "$(says only host)"
    library host/lib/libm.so.6 "$(says m host)"
    library stack/libc/libm.so.6 "$(says m stack)"
    mpi_library host "$(passes MPI_z z) $(passes MPI_new new) $(passes MPI_m m)" \
        host/lib/lib{z.so.1,old.so.1,only.so.1,m.so.6}
    program app "MPI_who MPI_z MPI_new MPI_m" host/lib/libmpi.so.40 "$(rpath "${override[@]}")"

    apply 0 host/lib/libmpi.so.40
    comes_from libz.so.1 stack
    comes_from libm.so.6 stack
    comes_from libonly.so.1 host
    comes_from libfabric.so.1 host
    contains out "the stack's lacks new"
    prints ./app host stack host stack

    apply 0 --from-host libz.so.1 --from-stack libfabric.so.1 host/lib/libmpi.so.40
    comes_from libfabric.so.1 stack
    prints ./app host host host stack

    apply 1 --from-stack libold.so.1 host/lib/libmpi.so.40
    finds error symbol "needs new, which $PWD/stack/lib/libold.so.1 lacks"
    apply 1 --from-host libm.so.6 host/lib/libmpi.so.40
    finds error libc "must match the stack's loader"
}

test_one_wrapper_stub_serves_two_toolchains() {
    toy_mpi
    library stack/other/libmpi.so.40 "$(says MPI_who other) $(passes MPI_fabric fi_who)" \
        stack/lib/libfabric.so.1 "$(rpath stack/lib)"
    program other "MPI_who MPI_fabric" stack/other/libmpi.so.40 \
        "$(rpath "${override[0]}" stack/other stack/libc)"
    apply 0 host/lib/libfabric.so.1
    finds_nothing
    prints ./app stack host
    prints ./other other host

    rm stack/other/libmpi.so
    plan 1 --app ./other host/lib/libfabric.so.1
    finds error doubled "different copies of libmpi.so.40"
}

test_one_wrapper_stub_takes_several_libraries() {
    toy_mpi
    library stack/lib/libucp.so.0 "$(says ucp_who stack)"
    library host/lib/libucp.so.0 "$(says ucp_who host)"
    mpi_library stack "$(passes MPI_ucx ucp_who)" stack/lib/libucp.so.0
    program app "MPI_who MPI_fabric MPI_ucx" stack/lib/libmpi.so.40 "$(rpath "${override[@]}")"
    apply 0 host/lib/lib{fabric.so.1,ucp.so.0}
    finds_nothing
    prints ./app stack host host
    [ ! -e "$into/libmpi.so" ]
}

test_under_a_runpath_the_wrapper_stub_names_its_library_and_says_so() {
    toy_mpi
    program app "MPI_who MPI_fabric" stack/lib/libmpi.so.40 "$(runpath "${override[@]}")"
    apply 0 host/lib/libfabric.so.1
    finds warning pinned "will get $PWD/stack/lib/libmpi.so.40"
    finds warning launcher "has a RUNPATH"
    prints ./app stack host
}

test_a_library_that_is_loaded_earlier_gets_a_wrapper_stub_too() {
    toy_mpi
    library stack/lib/libio.so.1 "$(passes io_fabric fi_who)" stack/lib/libfabric.so.1 \
        "$(rpath stack/lib)"
    program app "io_fabric MPI_who" stack/lib/lib{io.so.1,mpi.so.40} "$(rpath "${override[@]}")"
    apply 0 host
    makes libio.so.1 carrier
    prints ./app host host
}

test_any_library_goes_under_any_name_with_its_data_and_versions() {
    toy_stack
    local side source='int count = COUNT; __thread int local = COUNT;'
    for side in stack:1:libsum.so.1 host:2:libvendor.so.7; do
        IFS=: read -r side count name <<<"$side"
        library "$side/lib/$name" "$source" -DCOUNT="$count" "$(versions 'SUM_1 { *; };')"
    done
    echo 'extern int count; extern __thread int local; int printf(const char *, ...);
        void *dlopen(const char *, int), *dlsym(void *, const char *);
        const char *all(void) {
            printf("%d %d %d", count, local, *(int *)dlsym(dlopen("libsum.so.1", 1), "count"));
            return "";
        }' >all.c
    program app all all.c stack/lib/libsum.so.1 "$(rpath "${override[@]}")"
    prints ./app 1 1 1
    apply 0 libsum.so.1=host/lib/libvendor.so.7
    prints ./app 2 2 2

    library host/lib/libvendor.so.7 "${source/count = COUNT/count[9]}" -DCOUNT=2 \
        "$(versions 'SUM_1 { *; };')"
    plan 1 libsum.so.1=host/lib/libvendor.so.7
    finds error symbol "has less room for count"
}

test_our_own_mxl_replaces_a_stacks() {
    need_unsanitized
    toy_stack
    library stack/lib/libmxl.so.1 'unsigned long mxlGetTime(void) { return 0; }'
    echo 'unsigned long mxlGetTime(void);
        const char *clock_runs(void) { return mxlGetTime() ? "yes" : "no"; }' >clock.c
    program app clock_runs clock.c stack/lib/libmxl.so.1 "$(rpath "${override[@]}")"
    prints ./app no
    apply 0 "$WEFT_BUILD"
    prints ./app yes
}

test_a_dependency_with_no_soname_is_found() {
    toy_mpi
    module host/lib/libbare.so "$(says bare host)"
    mpi_library host "$(passes MPI_bare bare)" -Lhost/lib -lbare
    program app MPI_bare host/lib/libmpi.so.40 "$(rpath "${override[@]}")"
    local mode
    for mode in stub copy; do
        apply 0 --mode $mode host
        prints ./app host
    done
}

test_a_library_that_overrides_libc_still_does() {
    toy_stack
    library stack/lib/libhook.so.1 "$(says gnu_get_libc_release stack)"
    library host/lib/libhook.so.1 "$(says gnu_get_libc_release host)"
    program app gnu_get_libc_release stack/lib/libhook.so.1 "$(rpath "${override[@]}")"
    apply 0 host
    prints ./app host
}

test_a_serial_dummy_does_not_get_ahead_of_the_real_mpi() {
    toy_mpi
    library stack/lib/libmpiseq.so.1 "$(says MPI_who dummy)"
    program app MPI_who stack/lib/lib{mpi.so.40,mpiseq.so.1} "$(rpath "${override[@]}")"
    apply 0 host/lib/libfabric.so.1
    prints ./app stack
    apply 0 host
    prints ./app host
}

# As in Open MPI 4, where only a plugin needs libfabric.
test_a_plugin_of_the_stacks_gets_the_hosts_library() {
    toy_mpi
    module stack/lib/openmpi/mca_mtl_ofi.so "$(passes plugin fi_who)" stack/lib/libfabric.so.1 \
        "$(rpath stack/lib)"
    module stack/lib/openmpi/mca_fragile.so \
        '__attribute__((constructor)) static void start(void) { __builtin_trap(); }'
    library stack/lib/libopen-pal.so.40 "$(opens opal_ofi stack/lib/openmpi/mca_mtl_ofi.so)"
    library stack/lib/libmpi.so.40 "$(says MPI_who stack) $(passes MPI_fabric opal_ofi)" \
        stack/lib/libopen-pal.so.40 "$(rpath stack/lib)"
    ln -s opt/eessi host_injections
    apply 0 host/lib/libfabric.so.1
    finds_nothing
    prints ./app stack host
    expect 0 weft inject undo "$into"
    [ ! -e opt ]
}

test_origin_is_where_the_hosts_library_lies() {
    toy_mpi
    library host/private/libinner.so.1 "$(says inner host)"
    library host/lib/libfabric.so.1 "$(passes fi_who inner)" host/private/libinner.so.1 \
        "$(versions 'FABRIC_1.0 { *; };')" -Wl,-rpath,"\${ORIGIN}/../private"
    mkdir bin
    program bin/app "MPI_who MPI_fabric" stack/lib/libmpi.so.40 -Wl,--disable-new-dtags \
        "${override[@]/#/-Wl,-rpath,\$ORIGIN/../}"
    ln -sf bin/app app
    apply 0 host/lib/libfabric.so
    prints ./app stack host
}

test_a_module_stands_for_the_programs_that_open_it() {
    toy_mpi
    toy_python stack/libc
    expect 1 weft inject plan --json --app stack/python/MPI.so host
    finds error no-loader "is a library"
    expect 0 weft inject apply --app stack/python/MPI.so --loader "$loader" host
    prints ./python host
}

test_a_library_for_dlopen_must_be_asked_for() {
    toy_mpi
    library host/lib/libextra.so.1 "$(says extra host)"
    plan 1 host/lib/libextra.so.1
    finds error unused "no program or working plugin here loads libextra.so.1"
    apply 0 --from-host libextra.so.1 host/lib/libextra.so.1
    ls -L {"$into","$trusted"}/libextra.so.1
}

test_the_override_directory_is_found_as_eessi_has_it() {
    toy_mpi
    program app MPI_who stack/lib/libmpi.so.40 \
        "$(rpath "${override[0]/system/system-GCC}" "${override[@]}")"
    plan 0 host
    [ "$(jq -r .into out)" = "$into" ] || fail "into $(jq .into out)"

    program app MPI_who stack/lib/libmpi.so.40 "$(rpath stack/lib stack/libc)"
    plan 0 host
    finds note no-override "nowhere to apply"
    apply 1 host
    finds error no-override "nowhere to apply"
    EESSI_SOFTWARE_PATH=$PWD/versions/2025.06/software/linux/cpu plan 1 host
    finds error ignored \
        "$PWD/host_injections/2025.06/software/linux/cpu/rpath_overrides/OpenMPI/system/lib"
}

test_a_program_on_the_hosts_loader_uses_its_cache() {
    toy_mpi
    loader=$(patchelf --print-interpreter /bin/sh)
    mpi_library host "" -l:libjansson.so.4
    program app MPI_who stack/lib/libmpi.so.40 "$(rpath "${override[0]}" stack/lib)"
    apply 0 host
    comes_from libjansson.so.4 stack
    # Naming a file that it would find anyway is no fault.
    apply 0 host "$(gcc -print-file-name=libjansson.so.4)"
    prints ./app host
}

test_a_build_for_this_cpu_counts_as_the_plain_one() {
    toy_mpi
    "$loader" --help | grep 'x86-64-v2 (supported' || skip "the loader has no such builds here"
    mkdir -p stack/lib/glibc-hwcaps/x86-64-v2
    cp stack/lib/libfabric.so.1 stack/lib/glibc-hwcaps/x86-64-v2
    apply 0 --from-stack libfabric.so.1 host/lib/libmpi.so.40
    loads_at_start glibc-hwcaps
    prints ./app host stack
}

# Sets $options to some of the libraries after number $1, and an RPATH, a RUNPATH or neither.
random_needs() {
    local i folders=(stack/a stack/b "${override[0]}") search=''
    options=()
    for ((i = $1 + 1; i <= 5; i++)); do
        ((RANDOM % 5 > 1 && i > $1 + 1)) || options+=("stack/a/lib$i.so.1")
    done
    for ((i = RANDOM % 3; i > 0; i--)); do search+=$PWD/${folders[RANDOM % 3]}:; done
    case $((RANDOM % 4)) in
    0) options+=(--enable-new-dtags -rpath "$search$PWD/stack/b") ;;
    1 | 2) options+=(--disable-new-dtags -rpath "$search$PWD/stack/a") ;;
    esac
}

# Before it installs, apply demands that the real loader load exactly what the model did.
test_the_model_agrees_with_the_loader_on_random_graphs() {
    local seed i folder modes=(stub stub copy)
    toy_stack
    mkdir -p stack/{a,b} host/lib
    gcc -c -fPIC -xc - -o code.o <<<'int _code;'
    for seed in $(seq "${WEFT_SEEDS:-6}"); do
        RANDOM=$seed
        local injected=("lib$((2 + seed % 3))" lib5)
        for i in 5 4 3 2 1; do
            for folder in stack/a stack/b host/lib; do
                [[ $folder != host/lib || ${injected[*]} == *lib$i* ]] || continue
                random_needs $i
                ld -shared code.o -o "$folder/lib$i.so.1" -soname "lib$i.so.1" "${options[@]}"
                ln -sf "lib$i.so.1" "$folder/lib$i.so"
            done
        done
        program app "" stack/a/lib{1,2}.so.1 "$(rpath "${override[0]}" stack/{b,a,libc})"
        apply 0 --mode "${modes[RANDOM % 3]}" host
        LD_TRACE_LOADED_OBJECTS=1 ./app >loaded
        ! grep -E "stack/./(${injected[0]}|lib5)|not found" loaded || fail "seed $seed"
        [ -z "$(find "$into" -name '*.so')" ] || fail "seed $seed: a development name is provided"
        rm host/lib/*
    done
}

run_case "$@"
