# shellcheck shell=bash
# Drives one tab of a headless Chromium, over its DevTools pipe.

message_count=0
session=

# devtools METHOD JQ_OBJECT [JQ_OPTION]...: the result is left in result.json.
devtools() {
    local message
    jq -cjn "${@:3}" "{id: $((++message_count)), method: \"$1\", params: $2 $session}" >&"$to_browser"
    printf '\0' >&"$to_browser"
    while IFS= read -r -d '' -t 60 message <&"$from_browser"; do
        [[ $message == "{\"id\":$message_count,"* ]] || continue
        echo "$message" >result.json
        return
    done
    fail "Chromium does not answer: $(tail browser.log)"
}

close_browser() {
    session=
    devtools Browser.close '{}'
    wait "$browser" || true
}

# open_browser WIDTH HEIGHT
open_browser() {
    need chromium jq
    mkfifo to-browser from-browser
    HOME=$PWD chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
        --no-first-run --no-proxy-server --hide-scrollbars --user-data-dir="$PWD/profile" \
        --remote-debugging-pipe 3<to-browser 4>from-browser &>browser.log &
    browser=$!
    exec {to_browser}>to-browser {from_browser}<from-browser
    devtools Target.createTarget '{url: "about:blank"}'
    devtools Target.attachToTarget "{targetId: $(jq .result.targetId result.json), flatten: true}"
    session=", sessionId: $(jq .result.sessionId result.json)"
    devtools Emulation.setDeviceMetricsOverride \
        "{width: $1, height: $2, deviceScaleFactor: 1, mobile: false}"
}

visit() { devtools Page.navigate "{url: \"$1\"}"; }

# page JAVASCRIPT: succeeds if its value is true. `one` and `all` find elements.
page() {
    # shellcheck disable=SC2016 # jq's variable
    devtools Runtime.evaluate '{$expression, awaitPromise: true}' --arg expression \
        "var one = (s) => document.querySelector(s), all = (s) => [...document.querySelectorAll(s)]; $1"
    grep -q '"type":"boolean","value":true' result.json && return
    sleep 0.1
    return 1
}
