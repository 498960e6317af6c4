# shellcheck shell=bash
# Makes Debian roots, from the archive that this host's apt uses.

# [release=NAME] make_root FOLDER MMDEBSTRAP_OPTION...: by default, of this host's own release.
make_root() {
    local own archive
    need mmdebstrap
    grep -qx ID=debian /etc/os-release || skip "this host is not Debian"
    own=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt fills it in
    archive=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $own" 'Origin: Debian' |
        sed -n 1p)
    [ -n "$archive" ] || skip "apt has no lists for $own; run apt-get update"
    quietly mmdebstrap --dpkgopt=force-unsafe-io "${@:2}" "${release:-$own}" "$1" "$archive"
}
