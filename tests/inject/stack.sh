# shellcheck shell=bash
# Makes a stack with a loader of its own, as EESSI has, in the scratch folder.
source "$(dirname "${BASH_SOURCE[0]}")/../support/test.sh"

unset LD_PRELOAD LD_LIBRARY_PATH EESSI_SOFTWARE_PATH OPAL_PREFIX

# make_loader FILE: a private copy of glibc's loader, $loader, that knows nothing of the host: no
# cache, and just one trusted directory, $trusted. Its strings can only give way to others of the
# same length, so it reaches that directory through a short link.
make_loader() {
    local link folder new edits=() folders
    loader=$PWD/stack/compat/ld.so trusted=$PWD/stack/compat/lib/override
    # shellcheck disable=SC2034 # for those who source this
    into=$PWD/host_injections/rpath_overrides/OpenMPI/system/lib
    mkdir -p stack/compat/lib
    link=$(mktemp -u /tmp/XXXXX)
    mapfile -t folders < <(LC_ALL=C grep -azE '^(/usr)?/lib[a-z0-9_/-]*/$' "$1" | tr '\0' '\n' |
        awk '{ print length, $0 }' | sort -rn | uniq | cut -d ' ' -f 2)
    new=$link/lib/override/
    if ((${#new} <= ${#folders[0]})); then
        ln -s "$PWD/stack/compat" "$link"
    else
        ln -s "$trusted" "$link" && new=$link/
    fi
    at_exit rm "$link"
    for folder in "${folders[@]}"; do
        while ((${#new} < ${#folder})); do new+=/; done
        edits+=(-e "s|^$folder\$|$new|")
        new=/no/
    done
    LC_ALL=C sed -z "${edits[@]}" -e 's|/etc/ld\.so\.|/non/ld.so.|' "$1" >"$loader"
    chmod +x "$loader"
}

# snapshot FOLDER...: all that is in them, for comparing.
snapshot() {
    find "$@" -printf '%p %y %m %l\n' | sort
    find "$@" -type f -exec cksum {} + | sort
}

# These read the JSON report in `out`, as it is printed for a pipe. jq would take most of a test's
# time.

# finds LEVEL CODE TEXT
finds() {
    grep -oP "\"level\":\"$1\",\"code\":\"$2\",\"message\":\"[^\"]*" out |
        grep -F -- "$3" >/dev/null || fail "no $1 '$2' with '$3' among $(jq .findings out)"
}

finds_nothing() { contains out '"findings":[]'; }

# makes NAME KIND
makes() { contains out "{\"name\":\"$1\",\"kind\":\"$2\""; }

# comes_from NAME SIDE
comes_from() { contains out "\"name\":\"$1\",\"from\":\"$2\""; }
