#!/usr/bin/env bash
# The page, in a browser that can reach nothing but loopback.
source "$(dirname "$0")/service.sh"
source "$(dirname "$0")/browser.sh"

log_in() { page "one('#token').value = '$1'; one('button').click(); true"; }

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
    eventually page "!one('#login').hidden && all('article').length == 0"
    log_in wrong
    eventually page "one('#alert').innerText.includes('the token is wrong')"
    log_in "$(<token)"
    eventually page "all('article[data-state=live]').length == 2 && one('#login').hidden"
    page "one('h2').textContent == '$label' && !one('#markup')" || fail "a label became markup"
    eventually page "one('.links').innerText.includes('from ${url[serve]} · shm')"
    eventually page "one('#peers').innerText.includes('clock skew')"
    eventually page "{ const c = new OffscreenCanvas(96, 8).getContext('2d');
        c.drawImage(one('article img'), 0, 0);
        const [r, g, b] = c.getImageData(50, 4, 1, 1).data; r > 245 && g < 10 && b < 10 }"
    eventually page "all('.meters i').map((i) => i.title).join() ==
        'Channel 1: -6.0 dBFS,Channel 2: -120.0 dBFS'"
    eventually page "one('.rate path').getTotalLength() > 0"
    page "performance.getEntriesByType('resource').every((r) => r.name.startsWith(origin))" ||
        fail "the page asked another host for something"

    crash video
    eventually page "one('.state').innerText == 'source idle' &&
        one('.reason').innerText == 'its writer has gone'"
    page "one('#filter').value = 'idle'; applyFilter(); all('article:not([hidden])').length == 1" ||
        fail "the filter does not filter"
    crash pull
    eventually page "one('#alert').innerText.includes('out of date') &&
        all('.state').every((state) => !state.checkVisibility())"
    close_browser
}

isolate "$@"
run_case "$@"
