# shellcheck shell=bash
# shellcheck disable=SC2154 # `pid` is that of tests/service/service.sh
# What the processes of a benchmark use.

now_ms() { echo $((${EPOCHREALTIME/[.,]/} / 1000)); }

# cpu_ns NAME...: the time that all their threads have run.
cpu_ns() {
    local name
    for name; do cat "/proc/${pid[$name]}"/task/*/schedstat; done |
        awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# cpu_share SECONDS NAME...: in percent of one core.
cpu_share() {
    local before began
    before=$(cpu_ns "${@:2}") began=$(now_ms)
    sleep "$1"
    awk "BEGIN { printf \"%.2f\", $(($(cpu_ns "${@:2}") - before)) / $(($(now_ms) - began)) / 1e4 }"
}

# own_mb NAME: resident memory, libraries included, apart from the files of flows.
own_mb() {
    awk '/^[0-9a-f]+-/ { is_ring = /\.mxl-(flow|tmp)/ } /^Rss:/ && !is_ring { kib += $2 }
         END { printf "%.1f", kib * 1024 / 1e6 }' "/proc/${pid[$1]}/smaps"
}

entries() { find "/proc/${pid[$1]}/$2" -mindepth 1 -maxdepth 1 | wc -l; }
