#!/usr/bin/env bash
# weft inject keeps the fields of its reports.
# shellcheck disable=SC2154 # toy_mpi sets into and trusted
source "$(dirname "$0")/../inject/toy_transports.sh"
source "$(dirname "$0")/../inject/image.sh"
source "$(dirname "$0")/baseline.sh"
need jq

test_each_action() {
    toy_mpi
    toy_launcher SIZE
    module host/lib/libfabric/libtoy-fi.so "$(says plugin host)"
    reports inject-plan inject plan --json --app ./app --trusted "$trusted" host
    reports inject-try inject try --json --app ./app --compare host -- sh -c './app >/dev/null'
    reports inject-apply inject apply --json --app ./app --verify "./launch -n 2" host
    reports inject-check inject check --json --verify "./launch -n 2" "$into"
    reports inject-undo inject undo --json "$into"
    reports inject-check inject check --json "$into"
    keeps_fields injection
}

test_an_environment_and_what_its_ranks_open() {
    toy_transports
    local verify=(--verify "env PML=ofi ./launch -n 2")
    reports inject-apply-env inject apply --json --env stack --app ./app "${verify[@]}" host
    reports inject-check-env inject check --json "${verify[@]}" stack
    keeps_fields environments
}

test_a_plan_for_an_image() {
    toy_image
    reports inject-plan-root inject plan --json --root image --app app host
    keeps_fields containers
}

run_case "$@"
