#!/usr/bin/env bash
# The page, in a browser that can reach nothing but loopback.
source "$(dirname "$0")/mock_nmos.sh"
source "$(dirname "$0")/browser.sh"

log_in() { enter "$1" && press Enter; }

test_the_page_shows_flows_truly() {
    local label='<img src=x id=markup>'
    need curl
    open_browser 1000 700
    make_token token
    make_domain a 1 && make_domain b 1
    # Pure red: Cb 409, Y 250, Cr 960.
    for _ in {1..128}; do printf '\x99\xe9\x03\x3c\xfa\x64\xa6\x0f\xc0\xeb\x93\x19\xfa\x00\xaf\x0f'; done >red
    launch video weft play a red --loop --id "$id" "${small[@]}" --label "$label"
    # Half of full scale in one channel, and silence in the other.
    for _ in {1..480}; do printf '\0\0\0\x3f\0\0\0\0'; done >half
    launch sound weft play a half --loop --id "$sound_id" --channels 2 --label Sound
    serve serve a --token-file token -p shm
    pull pull "${url[serve]}" b --token-file token -p shm

    visit "${url[pull]}"
    sees "inView('#login') && all('article').length == 0 && one('#verdict').innerText == ''"
    log_in wrong
    sees "one('#verdict').innerText == 'Attempt 1 was refused: the token is wrong.'"
    log_in wrong
    sees "one('#verdict').innerText == 'Attempt 2 was refused: the token is wrong.'"
    screenshot refused
    log_in " $(<token) "
    sees "texts('#counts button') == '2 live' && one('#login').hidden"
    page "one('h2').textContent == '$label' && !one('#markup')" || fail "a label became markup"
    sees "texts('.peer, .figures', card('Sound')) == 'from ${url[serve]#http://}|shm'"
    sees "one('#peers').innerText.includes('clock skew')"
    sees "{ const c = new OffscreenCanvas(96, 8).getContext('2d');
        c.drawImage(one('article img'), 0, 0);
        const [r, g, b] = c.getImageData(50, 4, 1, 1).data; r > 245 && g < 10 && b < 10 }"
    sees "all('.meters i').map((i) => i.title).join() ==
        'Channel 1: -6.0 dBFS,Channel 2: -120.0 dBFS'"
    sees "one('.rate path').getTotalLength() > 0"
    page "performance.getEntriesByType('resource').every((r) => r.name.startsWith(origin))" ||
        fail "the page asked another host for something"

    crash video
    sees "texts('.badge, .caption', one('article')) == 'Last picture|source idle' &&
        one('article .reason').innerText == 'its writer has gone'"
    click '#filter' && enter idle
    sees "texts('h2') == '$label'"
    press Escape

    crash pull
    sees "one('#alert').innerText.startsWith('No answer from weft pull on ') &&
        texts('#counts button') == '2 unknown' && document.title.startsWith('Out of date')"
    screenshot dead-puller
    page "mishaps.length == 0" || fail "the page had an error"
    close_browser
}

test_an_operator_takes_and_drops_a_flow_of_the_plant() {
    local rows="all('#offers li').map((li) => texts('b, .state, .use, button', li)).join()"
    need curl
    open_browser 1100 600
    make_token control
    make_domain a 1 && make_domain b 1
    start video weft play a --id "$id" "${small[@]}" --label 'Camera <b id=markup>'
    start sound weft play a --id "$sound_id" --channels 2 --label Sound
    start data weft play a --id "$data_id" --data --label Titles
    serve serve a
    pull pull "${url[serve]}" b --id "$id" --id "$sound_id" --on-demand --linger 0 --max-rate 4 \
        --control-token-file control

    visit "${url[pull]}"
    sees "texts('#counts button') == '2 available' && !one('#as-plant').hidden"
    screenshot placeholders
    click '#as-plant'
    sees "$rows == 'available|Camera <b id=markup>||Take,available|Sound||Take,not taken|Titles||Take'"
    page "one('#offers button').disabled && !one('#markup') &&
        one('#offers .source').innerText == 'from ${url[serve]#http://}'" || fail "wrong rows"
    click '#control-token' && log_in wrong
    click '#offers button'
    sees "one('#outcome').innerText.endsWith('was not added: the control token is wrong.')"
    click '#control-token' && log_in "$(<control)"
    click '#offers button'
    sees "$rows.includes('|uses 1.64 Mbit/s · taken by a route|Drop')"
    sees "one('#bandwidth').innerText.trim() == 'This host takes 1.64 Mbit/s of at most 4 Mbit/s.'"
    click '#offers li:nth-child(2) button'
    sees "texts('#offers .reason').includes('it needs 3.1 Mbit/s, and 1.6 of the 4.0')"
    screenshot plant
    resize 390 800
    sees "fits()"
    screenshot plant-phone
    click '#offers button'
    sees "$rows.startsWith('available|Camera <b id=markup>||Take,') && $rows.includes('uses 3.07')"
    page "mishaps.length == 0" || fail "the page had an error"
    close_browser
}

test_the_page_shows_the_latest_events() {
    need curl
    open_browser 1000 500
    make_domain a 1
    mkfifo lines
    exec 3<>lines
    start play weft play a lines --events --label Cues
    serve serve a
    visit "${url[serve]}"
    sees "one('.caption').innerText == 'No events'"
    printf '%s\n' '{"type": "x-acme:tally", "text": "<img src=x id=markup>"}' \
        '{"type": "100", "data": "00ff"}' >&3
    sees "all('.events li').map((li) => li.textContent).join('|') ==
        '1 100 00ff|0 x-acme:tally <img src=x id=markup>' && one('.caption').innerText == ''"
    screenshot events
    page "mishaps.length == 0 && !one('#markup')" || fail "the page had an error"
    close_browser
}

test_both_ends_show_trouble_and_endings() {
    local end
    make_domain a 1 && make_domain b 1
    start broken weft play a --id "$data_id" "${small[@]}" --label Broken
    crash broken
    truncate -s 0 "a/$data_id.mxl-flow/data"
    launch invalid "$WEFT_BUILD/test/invalid-writer" a "$id" 1
    launch sound weft play a --id "$sound_id" --audio --never-jump --label Sound
    serve serve a -p shm
    pull pull "${url[serve]}" b -p shm
    open_browser 1000 700
    eventually is pull "$sound_id" live
    stop sound

    for end in pull serve; do
        visit "${url[$end]}"
        sees "origin == '${url[$end]}' && texts('#counts button') == '1 failed|1 degraded|1 ended'"
        sees "one('h2').textContent == 'Broken'"
        sees "all('.remedy')[1].textContent.includes('check the input')"
        sees "/^ended at \d\d:\d\d:\d\d/.test(texts('.name .reason', card('Sound')))"
        screenshot "$end-trouble"
    done
    crash serve
    sees "one('#alert').innerText.startsWith('No answer from weft serve on ')"
    visit "${url[pull]}"
    sees "inView('#peer-trouble') && texts('#peers .state') == 'connecting'"
    close_browser
}

test_the_page_shows_an_nmos_receiver_that_has_failed() {
    open_browser 1000 700
    serve serve a
    mock node 127.0.0.1 0
    add_node 1 "${url[node]}$connection" 127.0.0.1
    add_node 2 "${url[node]}/no-such-api" 127.0.0.1
    pull pull "${url[serve]}" b -p tcp --nmos-registry "${url[node]}"
    visit "${url[pull]}"
    sees "inView('#peer-trouble') && texts('#peers .state') == 'failed|connected|connected'"
    sees "one('#peers .text').textContent.startsWith('NMOS Receiver In 2')"
    close_browser
}

isolate "$@"
run_case "$@"
