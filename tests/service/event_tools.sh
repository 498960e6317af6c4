# shellcheck shell=bash
# What the tests of replicated event flows share. The source plays the test pattern, which counts.
# shellcheck source=service.sh
source "$(dirname "${BASH_SOURCE[0]}")/service.sh"
need jq curl

maps_events() { grep -q 'mxl-flow/events' "/proc/$1/maps"; }

# watch_mirror DOMAIN OPTION...: dumps it to mirror.out, and returns once the dump has opened it.
watch_mirror() {
    launch mirror weft dump "$1" "$id" --wait "${@:2}"
    eventually maps_events "${pid[mirror]}"
}

# tally_mirror: prints how many entries the dump had and how many it missed. It fails unless each
# entry's count has gone up by exactly 1 plus the gap before it, as its index has.
tally_mirror() {
    awk 'NR == 1 { next }
         $4 == "lost," { missed += $2; gap += $2; next }
         shown && ($NF != last + 1 + gap || $1 - $NF != shift) { print "out of order: " $0; exit 1 }
         { shift = $1 - $NF; last = $NF; gap = 0; shown++ }
         END { print shown + 0, missed + 0 }' mirror.out
}

mirror_has() { (($(wc -l <mirror.out) > $1)); }
mirror_grows() { eventually mirror_has $(($(wc -l <mirror.out) + $1)); }

# Serves the domain `a` from another host, and pulls it into `b`.
replicate_between_hosts() {
    add_host far 2
    make_token token
    host=far start serve weft serve a --listen 192.0.2.2:0 --token-file token -p tcp
    pull pull "${url[serve]}" b --token-file token -p tcp
}
