# shellcheck shell=bash
# Drives one tab of a headless Chromium, over its DevTools pipe, with real clicks and keys.
# If WEFT_SCREENSHOTS names a folder, `screenshot` saves pictures there.

message_count=0
session=
scripts=$(realpath "$(dirname "${BASH_SOURCE[0]}")")

# quoted TEXT: as a JSON string. jq would do, but is slow to start.
quoted() {
    local text=${1//\\/\\\\}
    text=${text//\"/\\\"}
    printf '"%s"' "${text//$'\n'/\\n}"
}

# devtools METHOD JSON: the answer is left in $reply.
devtools() {
    printf '{"id":%d,"method":"%s","params":%s%s}\0' $((++message_count)) "$1" "$2" "$session" \
        >&"$to_browser"
    while IFS= read -r -d '' -t 60 reply <&"$from_browser"; do
        [[ $reply != "{\"id\":$message_count,\"error\""* ]] || fail "$1: $reply"
        [[ $reply != "{\"id\":$message_count,"* ]] || return 0
    done
    fail "Chromium does not answer: $(tail browser.log)"
}

# replied KEY: a string in the last answer.
replied() { [[ $reply =~ \"$1\":\"([^\"]*)\" ]] && echo "${BASH_REMATCH[1]}"; }

close_browser() {
    session=
    devtools Browser.close '{}'
    wait "$browser" || true
}

# resize WIDTH HEIGHT
resize() {
    local is_phone=false
    (($1 > 500)) || is_phone=true
    devtools Emulation.setDeviceMetricsOverride \
        "{\"width\": $1, \"height\": $2, \"deviceScaleFactor\": 1, \"mobile\": $is_phone}"
}

# open_browser WIDTH HEIGHT
open_browser() {
    local as_root=()
    need chromium
    ((EUID != 0)) || as_root=(--no-sandbox)
    mkfifo to-browser from-browser
    HOME=$PWD TZ=UTC chromium --headless "${as_root[@]}" --disable-gpu --disable-quic \
        --disable-background-networking --disable-component-update --disable-sync \
        --no-first-run --no-proxy-server --hide-scrollbars --user-data-dir="$PWD/profile" \
        --remote-debugging-pipe 3<to-browser 4>from-browser &>browser.log &
    browser=$!
    exec {to_browser}>to-browser {from_browser}<from-browser
    devtools Target.createTarget '{"url": "about:blank"}'
    devtools Target.attachToTarget "{\"targetId\": \"$(replied targetId)\", \"flatten\": true}"
    session=",\"sessionId\":\"$(replied sessionId)\""
    devtools Page.enable '{}'
    resize "$1" "$2"
    preload browser.js
}

# preload FILE: runs that script of this folder in every page, before the page's own.
preload() { devtools Page.addScriptToEvaluateOnNewDocument "{\"source\": $(quoted "$(<"$scripts/$1")")}"; }

visit() { devtools Page.navigate "{\"url\": \"$1\"}"; }

evaluate() { devtools Runtime.evaluate "{\"expression\": $(quoted "$1"), \"awaitPromise\": true}"; }

# run JAVASCRIPT: fails the case if it throws.
run() {
    evaluate "$1"
    [[ $reply != *'"exceptionDetails"'* ]] || fail "$1: $reply"
}

# page JAVASCRIPT: succeeds if its value is true. browser.js has what it may call.
page() {
    evaluate "$1"
    [[ $reply != *'"type":"boolean","value":true'* ]] || return 0
    sleep 0.05
    return 1
}

# sees JAVASCRIPT: waits until it is true.
sees() { eventually page "$1"; }

# click SELECTOR: with the mouse, so it must be in view and uncovered.
click() {
    local type place
    run "middleOf($(quoted "$1"))"
    read -ra place < <(replied value)
    for type in mousePressed mouseReleased; do
        devtools Input.dispatchMouseEvent "{\"type\": \"$type\", \"x\": ${place[0]},
            \"y\": ${place[1]}, \"button\": \"left\", \"clickCount\": 1}"
    done
}

# enter TEXT: into whatever has the focus.
enter() { devtools Input.insertText "{\"text\": $(quoted "$1")}"; }

# press KEY...
press() {
    local -A codes=([Tab]=9 [Enter]=13 [Escape]=27 [/]=191) texts=([Enter]='\r' [/]=/)
    local key type
    for key; do
        for type in keyDown keyUp; do
            devtools Input.dispatchKeyEvent "{\"type\": \"$type\", \"key\": \"$key\",
                \"windowsVirtualKeyCode\": ${codes[$key]}, \"text\": \"${texts[$key]:-}\"}"
        done
    done
}

screenshot() {
    [ -n "${WEFT_SCREENSHOTS:-}" ] || return 0
    sleep 1 # for pictures and meters to arrive
    devtools Page.captureScreenshot '{}'
    jq -r .result.data <<<"$reply" | base64 -d >"$WEFT_SCREENSHOTS/$1.png"
}
