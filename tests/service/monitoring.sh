#!/usr/bin/env bash
# The metrics, the alert rules and the dashboard, as Prometheus's own tool sees them.
source "$(dirname "$0")/service.sh"
need curl jq

shipped=$WEFT_SOURCE/packaging/monitoring

# Debian's package would also start a Prometheus, so it is only unpacked.
find_promtool() {
    local cache=${XDG_CACHE_HOME:-$HOME/.cache}/weft/promtool package
    PATH=$PATH:$cache
    for package in promtool prometheus; do
        ! command -v promtool >/dev/null || return 0
        apt-get download -qq $package 2>/dev/null || continue
        mkdir -p "$cache"
        # It gets its name only once it is whole, because another test may be looking for it.
        dpkg-deb --fsys-tarfile ./$package*.deb | tar -xO ./usr/bin/promtool >"$cache/$$" || continue
        chmod +x "$cache/$$" && mv "$cache/$$" "$cache/promtool"
    done
    command -v promtool >/dev/null || skip "promtool cannot be had from Debian here"
}

test_promtool_accepts_the_metrics() {
    find_promtool
    start play weft play a --id "$id" "${small[@]}" --label 'a "b" \ {c="d"} 1'
    jq -n '{listen: "127.0.0.1:0", serve: [{domain: "a", provider: "tcp"}]}' >c.json
    start serve weft serve --config c.json
    jq ".pull = [{url: \"${url[serve]}\", domain: \"b\", provider: \"tcp\"}]" c.json >new && mv new c.json
    kill -HUP "${pid[serve]}"
    eventually shows serve '[.flows[].links[] | select(.state == "live" and .units > 0)] | length == 2'
    answers 200 /metrics
    grep -qE '^mxl_grains_total\{.*format="video".*direction="target".*\} [1-9]' out || fail "$(<out)"
    contains out 'label="a \"b\" \\ {c=\"d\"} 1"'
    contains out 'weft_source_clock_skew_seconds{'
    promtool check metrics <out >complaints 2>&1 || true
    echo 'mxl_grains_lost counter metrics should have "_total" suffix' | diff - complaints ||
        fail "promtool complains of more than the inherited name"
}

test_each_alert_fires_for_its_fault_alone() {
    local alert
    find_promtool
    expect 0 promtool check rules --lint-fatal "$shipped/alerts.yml"
    expect 0 promtool test rules "$WEFT_SOURCE/tests/service/alerts.yml"
    while read -r alert; do
        contains "$WEFT_SOURCE/tests/service/alerts.yml" "alertname=\"$alert\""
        contains "$WEFT_SOURCE/docs/monitoring.md" "\`$alert\`"
    done < <(sed -n 's/.*- alert: //p' "$shipped/alerts.yml")
}

# Leaves the metrics of both ends in `scraped`, with the label that Prometheus would add.
scrape_a_degraded_pair() {
    local end
    make_domain a && make_domain b
    launch writer "$WEFT_BUILD/test/invalid-writer" a "$id" 2
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    for end in serve pull; do
        eventually shows $end '.flows[0] | .lag_ms and .links[0].cause == "invalid_source"'
        get $end /metrics | sed "s/{/{instance=\"$end\",/" >>scraped
    done
}

# names_are_exported FILE: each metric and label in its queries and legends.
names_are_exported() {
    local name
    while read -r name; do
        contains scraped "# TYPE $name "
    done < <(grep -oP '\b(weft|mxl)_\w+' "$1" | sort -u)
    while read -r name; do
        grep -q "[{,]$name=" scraped || fail "$1 has the label $name, and no metric does"
    done < <(grep -oP '\w+(?=(=~|!~|!=|=)")|(?<=\{\{)\w+|(?<=labels\.)\w+|(?<=by \()[^)]+|\w+(?=\)$)' "$1" |
        tr -s ', ' '\n' | sort -u)
    while read -r name; do
        contains "$WEFT_SOURCE/src/replicate/oper_status.c" "\"$name\""
    done < <(grep -oP '(state|cause)(=~|!~|=)"\K[^"]+' "$1" | tr '|' '\n' | sort -u)
}

test_the_rules_and_the_dashboard_ask_for_what_is_exported() {
    local absent
    find_promtool
    scrape_a_degraded_pair
    grep -E 'expr:|summary:' "$shipped/alerts.yml" >rules
    names_are_exported rules
    jq -r '(.panels[].targets[] | .expr, .legendFormat // empty), .templating.list[1:][].query' \
        "$shipped/dashboard.json" >dashboard
    names_are_exported dashboard

    # Each query must find something in what was scraped, unless it is about a second path or
    # concealment, which this pair does not have. Those must still be valid.
    absent='weft_link_path_skew_seconds|weft_flow_concealed_total'
    jq --rawfile scraped scraped --arg absent "$absent" '{tests: [{interval: "1m",
        input_series: [$scraped | split("\n")[] | capture("^(?<series>[a-z].*) (?<values>\\S+)$") |
            .values = "1 2 3"],
        promql_expr_test: [.panels[].targets[].expr |
            gsub("\\$(instance|flow)"; ".*") | gsub("\\$__rate_interval"; "5m") |
            {expr: "count(\(.)\(if test($absent) then " or vector(1)" else "" end)) > bool 0",
             eval_time: "2m", exp_samples: [{labels: "{}", value: 1}]}]}]}' \
        "$shipped/dashboard.json" >queries.yml
    holds queries.yml '.tests[0].promql_expr_test | length >= 20'
    expect 0 promtool test rules queries.yml
}

run_case "$@"
