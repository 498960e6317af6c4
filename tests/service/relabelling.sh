#!/usr/bin/env bash
# A definition that is rewritten after its flow is made reaches servers, pullers and mirrors.
source "$(dirname "$0")/service.sh"
source "$(dirname "$0")/../compat/release.sh"
need curl jq

definition=$id.mxl-flow/flow_def.json

play() {
    make_domain a && make_domain b && make_domain c
    launch play weft play a --id "$id" --never-jump --label Old "${small[@]}"
    eventually has_flow a
    cp "a/$definition" original
}

# relabel LABEL GROUP [JQ_FILTER]: truncates the file and writes it, as programs do.
relabel() {
    jq --arg name "$1" --arg hint "$2:Video" \
        ".label = \$name | .tags[] = [\$hint] | ${3:-.}" original >"a/$definition"
}

has_label() { shows "$1" ".flows[0].label == \"$2\""; }
has_definition() { cmp -s "a/$definition" "$1/$definition"; }

# watch_mirror DOMAIN: starts a reader, which would end if the mirror were made again.
watch_mirror() {
    eventually has_media "$1"
    launch record weft record "$1" "$id" --gaps skip --output copy
    eventually has_bytes copy $frame
}

has_grown() {
    kill -0 "${pid[record]}" || fail "the reader ended: $(cat record.log)"
    has_bytes copy "$1"
}

# It waits for a second of media, which is five ticks of a server or puller.
reader_carries_on() { eventually has_grown $(($(size_of copy) + 100 * frame)); }

test_a_flow_is_chosen_and_dropped_by_its_new_names() {
    play
    serve serve a
    pull pull "${url[serve]}" b --group Keyer
    eventually shows pull '.sources[0].state == "connected" and .flows == []'
    relabel Programme Keyer
    eventually is pull "$id" live
    eventually has_definition b
    relabel Programme Mixer
    eventually lacks_flow b
    stop pull serve
}

test_new_names_go_along_a_chain_under_its_readers() {
    local mode
    play
    serve serve a
    pull middle "${url[serve]}" b
    serve onward b
    pull pull "${url[onward]}" c
    watch_mirror c
    mode=$(stat -c %a "c/$definition")

    relabel Programme Keyer '.colorspace = "BT2020"'
    eventually has_definition c
    for name in serve middle onward pull; do
        eventually shows $name '.flows[0] | .label == "Programme" and .group == "Keyer:Video"'
    done
    for domain in a b c; do
        expect 0 weft ls $domain --json
        holds out '.flows[0].label == "Programme"'
    done
    reader_carries_on
    shows pull '.flows[0].links[0].reconnects == 0' || fail "the link was made again"
    [ "$(stat -c %a "c/$definition")" = "$mode" ] || fail "the file's mode changed"
    stop pull onward middle serve
}

test_a_half_written_or_unfitting_definition_changes_nothing() {
    play
    serve serve a
    head -c 100 original >half
    eventually has_label serve Old
    cp half "a/$definition"
    pull pull "${url[serve]}" b --label Old --label New
    watch_mirror b
    reader_carries_on
    relabel Wrong Keyer '.frame_height = 16'
    reader_carries_on
    has_label serve Old || fail "the server took a definition of another format"
    same original "b/$definition"

    relabel New Keyer
    eventually has_definition b
    reader_carries_on
    stop pull serve
}

test_a_puller_that_was_stopped_meanwhile_keeps_its_mirror() {
    play
    serve serve a
    pull pull "${url[serve]}" b
    watch_mirror b
    stop pull
    relabel Programme Keyer
    eventually has_label serve Programme
    pull pull "${url[serve]}" b
    eventually has_definition b
    reader_carries_on
    stop pull serve
}

test_a_puller_of_the_release_keeps_its_mirror() {
    need_release
    play
    serve serve a
    start pull "$release/bin/weft" pull "${url[serve]}" b --listen 127.0.0.1:0
    watch_mirror b
    relabel Programme Keyer
    eventually has_label pull Programme
    reader_carries_on
    same original "b/$definition"
    stop pull serve
}

run_case "$@"
