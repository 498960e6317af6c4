# shellcheck shell=bash
# Makes roots of this host's own Debian or Ubuntu release, from the archive that its apt uses.

# make_root FOLDER MMDEBSTRAP_OPTION...
make_root() {
    local release source
    need mmdebstrap
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt fills these in
    source=$(apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
        "Release: $release" 'Identifier: Packages' | sort -u)
    [ -n "$source" ] || skip "apt has no lists for '$release'; run apt-get update"
    quietly mmdebstrap --dpkgopt=force-unsafe-io "${@:2}" "$release" "$1" - <<<"$source"
}
