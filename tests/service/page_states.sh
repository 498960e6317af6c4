#!/usr/bin/env bash
# The page as an operator uses it, on the status of scripted_api.js.
source "$(dirname "$0")/service.sh"
source "$(dirname "$0")/browser.sh"

# holds_now JAVASCRIPT
holds_now() { page "$1" || fail "not true of the page: $1"; }

labels_are() { sees "texts('h2') == $(quoted "$1")"; }

check_states() {
    sees "texts('#counts button') ==
        '1 failed|2 degraded|1 link trouble|1 ended|1 source idle|3 live'"
    holds_now "texts('.badge') ==
        'failed|degraded|degraded|link trouble|ended|source idle|live|live|live'"
    holds_now "texts('h2').endsWith('Caméra 2|Caméra 10|Desk')"
    holds_now "document.title == '5 in trouble · Weft on gallery'"
    holds_now "inView('#peer-trouble') && texts('#peers .reason') == 'clock skew 37.00 s|'"
    holds_now "card('<img src=x id=markup>') && !one('#markup') && !one('.reason b')"
    holds_now "card('מצלמה 3 (אולפן)').querySelector('h2').matches(':dir(rtl)')"
    holds_now "texts('.caption, .concealed', card('מצלמה 3 (אולפן)')) ==
        'Concealed|120 frames concealed'"
    holds_now "texts('.name .reason', card('Replay')).startsWith('ended at 14:03:22')"
    holds_now "texts('.domain, .lost b', card('Desk')) == '48K samples|Mirror in /dev/shm/gallery'"
    holds_now "card('Graphics').textContent.includes('no provider in common')"
}

check_paths() {
    holds_now "texts('.remedy, .paths, .links .state, .lost b', card('Programme')) ==
        'mend that path before another fails|1 of 3 paths on air · 1 standby · 1 down|' +
        'live|connecting|standby|0 frames'"
    holds_now "texts('.figures', card('Caméra 2')) ==
        'tcp · 0 frames lost|tcp · 1 frame lost · 12.5 ms behind|tcp'"
}

check_filter() {
    click '.count[data-state=degraded]'
    labels_are 'Programme|מצלמה 3 (אולפן)'
    holds_now "texts('[aria-pressed=true]') == '2 degraded' && all('#counts button').length == 6"
    screenshot "$1-degraded"
    click '.count[data-state=degraded]'
    sees "all('article').length == 9 && one('#matches').hidden"

    click '#filter' && enter '  CAMERA  2 '
    labels_are 'Caméra 2'
    screenshot "$1-one"
    press Escape && enter tromso
    labels_are 'Caméra 10'
    click '.count[data-state=failed]'
    sees "inView('#matches') && texts('#matches span').startsWith('No flow matches the state')"
    click '#show-all'
    sees "all('article').length == 9 && one('#filter').value == ''"
}

check_reading() {
    click '#filter' && enter présidentielle
    sees "texts('h2') == LONG_LABEL && inView('h2') && fits()"
    screenshot "$1-long"
    press Escape && enter desk
    sees "texts('.peak') == '-3.0 dBFS on ch 10' && texts('.meters span') == '1|65|129|193'"
    holds_now "all('.bars i').length == 256 && all('.bars i').every((bar) => {
        const { x, y, width, height } = bar.getBoundingClientRect();
        return width >= 3 && document.elementFromPoint(x + width / 2, y + height / 2) == bar })"
    screenshot "$1-meters"
    press Escape
}

check_many_flows() {
    run "for (let i = 10; i <= 500; i++) scripted.flows.push(flow('Feed ' + i, 'live'))"
    sees "all('article').length == 500"
    run "scripted.flows.at(-1).state = 'a state of tomorrow'"
    sees "one('h2').textContent == 'Feed 500' && one('article').dataset.tone == 'bad'"
    screenshot "$1-500"
    click '#as-list'
    sees "!one('.monitor').checkVisibility() && fits()"
    screenshot "$1-list"
    run "scrollTo(0, 5000)"
    sees "scrollY > 1000 && inView('.count[data-state=failed]') && inView('#filter')"
    holds_now "one('header').offsetHeight < innerHeight / 4"

    run "isDead = true"
    sees "inView('#alert') && texts('#counts button') == '500 unknown' && scrollY > 1000"
    holds_now "all('.state').every((each) => each.textContent == 'unknown')"
    screenshot "$1-dead"
    run "isDead = false; scripted.flows = []"
    sees "one('#alert').hidden && texts('#matches span') == 'There are no flows.'"
}

check_keyboard() {
    click h1 && press Tab Tab Enter
    labels_are '<img src=x id=markup>'
    press Escape / && enter 'Caméra 2' && press Tab Tab Tab
    press Enter
    holds_now "one('details').open && one('details').innerText.includes('Source: ' + MAIN)"
    # The card moves, and keeps the focus.
    press Escape
    run "scripted.flows[1].state = 'connecting'"
    sees "all('article')[1] == card('Caméra 2') && card('Caméra 2').contains(document.activeElement)"
    run "scripted.flows[1].state = 'live'"
}

# As from a proxy, or from another program that has taken the port.
check_strange_answers() {
    run "delete scripted.flows"
    sees "inView('#alert')"
    run "scripted.flows = [flow('Back', 'live')]"
    sees "one('#alert').hidden && texts('h2') == 'Back'"
}

check_bookmarks() {
    visit about:blank
    visit "${url[serve]}/#state=live&filter=camera&layout=list"
    labels_are 'Caméra 2|Caméra 10'
    holds_now "one('#filter').value == 'camera' && texts('[aria-pressed=true]') == '3 live|List'"
}

# operate NAME WIDTH HEIGHT
operate() {
    make_domain a
    serve serve a -p shm
    open_browser "$2" "$3"
    preload scripted_api.js
    visit "${url[serve]}"
    check_states
    check_paths
    holds_now "fits()"
    screenshot "$1"
    check_filter "$1"
    check_reading "$1"
    check_keyboard
    check_many_flows "$1"
    check_strange_answers
    holds_now "mishaps.length == 0"
    check_bookmarks
    close_browser
}

test_at_a_desk() { operate desk 1600 1150; }
test_on_a_phone() { operate phone 360 740; }

isolate "$@"
run_case "$@"
