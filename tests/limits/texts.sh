# shellcheck shell=bash
# Input of just the size or the depth that a test asks for.
# shellcheck source=../service/service.sh
source "$(dirname "${BASH_SOURCE[0]}")/../service/service.sh"

# repeat COUNT CHARACTER
repeat() { head -c "$1" /dev/zero | tr '\0' "$2"; }

# padded SIZE: stdin, with spaces after it.
padded() { { cat && repeat "$1" ' '; } | head -c "$1" || (($? == 141)); }

# nested DEPTH: that many arrays in each other.
nested() { repeat "$1" '[' && repeat "$1" ']'; }
