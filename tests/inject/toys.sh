# shellcheck shell=bash
# Small libraries with the names of real ones, built on the spot. Each function in them returns a
# word that says whose it is, and programs print those words.
source "$(dirname "${BASH_SOURCE[0]}")/stack.sh"

compiler=gcc
# A program's RPATH.
override=(host_injections/rpath_overrides/OpenMPI/system/lib stack/lib stack/libc)

# says FUNCTION WORD: C source.
says() { echo "const char *$1(void) { return \"$2\"; }"; }

# passes FUNCTION OTHER: C source for a function that returns what another does.
passes() { echo "const char *$2(void); const char *$1(void) { return $2(); }"; }

# opens FUNCTION PLUGIN: C source for one that returns what the plugin's `plugin` does.
opens() {
    echo "void *dlopen(const char *, int), *dlsym(void *, const char *); char *dlerror(void);
        const char *$1(void) {
            void *handle = dlopen(\"$PWD/$2\", 0x102);
            return handle ? ((const char *(*)(void))dlsym(handle, \"plugin\"))() : dlerror();
        }"
}

# Linker options. Directories are within $base, or else the scratch folder.
rpath() { printf -- "-Wl,--disable-new-dtags" && printf -- ",-rpath,${base:-$PWD}/%s" "$@"; }
runpath() { printf -- "-Wl,--enable-new-dtags" && printf -- ",-rpath,${base:-$PWD}/%s" "$@"; }

# versions SCRIPT: the linker option for that version script.
versions() {
    local file
    file=$(mktemp versions.XXXXXX)
    echo "$1" >"$file"
    echo "-Wl,--version-script=$file"
}

# module FILE SOURCE [LINKER ARGUMENT]...: a library with no SONAME.
module() {
    mkdir -p "${1%/*}"
    "$compiler" -pipe -fno-use-linker-plugin -shared -fPIC -nostdlib -fno-builtin -o "$1" \
        -xc - -xnone -Wl,--no-as-needed "${@:3}" <<<"$2"
}

# library FILE SOURCE [LINKER ARGUMENT]...: its name is its SONAME, and it gets a development link.
library() {
    module "$@" -Wl,-soname,"${1##*/}"
    ln -sf "${1##*/}" "${1%.so.*}.so"
}

# program FILE FUNCTIONS [LINKER ARGUMENT]...: the stack's; it prints what the functions return.
program() {
    local function declarations='' calls=''
    for function in $2; do
        declarations+="const char *$function(void);" calls+="puts($function());"
    done
    "$compiler" -pipe -fno-use-linker-plugin -o "$1" -xc - -xnone \
        -Wl,--no-as-needed,--allow-shlib-undefined,--dynamic-linker,"$loader" "${@:3}" \
        <<<"int puts(const char *); $declarations int main(void) { $calls }" 2>linker.log ||
        fail "$(cat linker.log)"
}

# An empty stack with this machine's libc and a copy of its loader.
toy_stack() {
    local libc
    libc=$(realpath "$("$compiler" -print-file-name=libc.so.6)")
    make_loader "$(find "${libc%/*}" -maxdepth 1 -name 'ld-linux-*.so.?' | head -n 1)"
    mkdir stack/libc
    ln -s "$libc" stack/libc/libc.so.6
}

# Both sides get an MPI on a libfabric. ./app prints whose MPI and whose libfabric it has.
build_mpi() {
    local side base="\$ORIGIN/../.."
    for side in stack host; do
        library $side/lib/libfabric.so.1 "$(says fi_who $side)" "$(versions 'FABRIC_1.0 { *; };')"
        mpi_library $side
    done
    base="\$ORIGIN"
    program app "MPI_who MPI_fabric" stack/lib/libmpi.so.40 "$(rpath "${override[@]}")"
}

# Most cases start from those, so the build makes them once.
toy_mpi() {
    need patchelf
    toy_stack
    cp -R "$WEFT_BUILD"/test/inject-toys/{app,host,stack} .
    patchelf --set-interpreter "$loader" app
}

# mpi_library SIDE [MORE SOURCE [LINKER ARGUMENT]...]
mpi_library() {
    local search=rpath
    [ "$1" = stack ] || search=runpath
    library "$1/lib/libmpi.so.40" "$(says MPI_who "$1") $(passes MPI_fabric fi_who) ${2:-}" \
        "$1/lib/libfabric.so.1" "$($search "$1/lib")" "${@:3}"
}

# An MPI whose plugin needs a library, so that the trusted directory is used too.
toy_site() {
    toy_mpi
    library host/lib/libpmix.so.2 "$(says pmix host)"
    module host/lib/openmpi/mca_toy.so "$(passes plugin pmix)" host/lib/libpmix.so.2 \
        "$(runpath none)"
    library host/lib/libopen-pal.so.40 ""
    mpi_library host "" host/lib/libopen-pal.so.40
}

# toy_python DIRECTORY...: ./python, with that RPATH. It opens a module that needs the stack's MPI
# and a symbol of the interpreter's, and prints whose libfabric the module has.
toy_python() {
    module stack/python/MPI.so "$(passes plugin MPI_fabric) $(passes other interpreter)" \
        stack/lib/libmpi.so.?? "$(rpath "${override[@]}")"
    { opens imports stack/python/MPI.so && says interpreter python; } >python.c
    program python imports python.c -rdynamic "$(rpath "$@")"
}

# toy_intel_mpi SIDE: an MPI that finds libfabric with dlopen.
toy_intel_mpi() {
    library "$1/lib/libmpi.so.12" 'void *dlopen(const char *, int), *dlsym(void *, const char *);
        const char *MPI_fabric(void) {
            return ((const char *(*)(void))dlsym(dlopen("libfabric.so.1", 2), "fi_who"))();
        }' "$(rpath "$1/lib")"
}

# prints PROGRAM WORD...: and nothing else, not even on stderr.
prints() {
    local got
    got=$("$1" 2>&1 | xargs -d '\n') || true
    [ "$got" = "${*:2}" ] || fail "$1 prints '$got', not '${*:2}'"
}

# plan STATUS ARGUMENT..., apply STATUS ARGUMENT...: for ./app, with the report in `out`.
plan() { expect "$1" weft inject plan --json --app ./app "${@:2}"; }
apply() { expect "$1" weft inject apply --json --app ./app "${@:2}"; }

# own_tools FOLDER: a copy of `weft` in its bin, with no helpers in its lib.
own_tools() {
    mkdir -p "$1"/{bin,lib}
    cp "$WEFT_BUILD/bin/weft" "$1/bin"
    ln -s "$WEFT_BUILD"/lib/libmxl* "$1/lib"
}

need_unsanitized() {
    ! is_sanitized || skip "a sanitized library cannot be loaded into a plain program"
}

need_strace() { strace -o /dev/null true || skip "strace is missing, or may not trace here"; }

loads_at_start() { LD_TRACE_LOADED_OBJECTS=1 ./app | grep -F "$1" >/dev/null; }

# A stand-in for a launcher, and for an MPI that understands only launchers that set $1. Further
# arguments are the MPI's compiler's, and may define ON_INIT as what MPI_Init returns.
toy_launcher() {
    mpi_library host "char *getenv(const char *); int atoi(const char *), ompi_mpi_comm_world;
        static int number(const char *name, int alone) {
            return getenv(\"$1\") ? atoi(getenv(name)) : alone;
        }
        #ifndef ON_INIT
        #define ON_INIT 0
        #endif
        int MPI_Init(void) { return ON_INIT; } int MPI_Barrier(void) { return 0; }
        int MPI_Finalize(void) { return 0; }
        int MPI_Comm_size(void *world, int *size) { *size = number(\"SIZE\", 1); return 0; }
        int MPI_Comm_rank(void *world, int *rank) { *rank = number(\"RANK\", 0); return 0; }" \
        "${@:2}"
    cat >launch <<'END'
#!/bin/sh
size=$2
shift 2
for rank in $(seq 0 $((size - 1))); do SIZE=$size RANK=$rank "$@" || exit; done
END
    chmod +x launch
}
