#!/usr/bin/env bash
# Access to the HTTP API, the requests that it refuses, and how a puller treats wrong answers.
source "$(dirname "$0")/service.sh"
need curl jq

test_without_the_token_nothing_is_revealed_or_changed() {
    local path
    make_token secret
    start play weft play a --id "$id" "${small[@]}" --label Private
    serve serve a -p tcp --token-file secret
    for path in /v1/status /v1/flows /metrics "/v1/meters/$id" "/v1/thumbnails/$id"; do
        answers 401 "$path"
        answers 401 "$path" -H "Authorization: Bearer $(<secret)x"
    done
    answers 401 "$subscription" "${json[@]}" -d '{}'
    answers 401 "$subscription" -X DELETE
    for path in / /page.js /healthz; do
        answers 200 "$path"
        lacks out Private
    done
    expect 1 weft status "${url[serve]}"
    contains err "needs a token"

    # As an editor on Windows would save it.
    printf '\xef\xbb\xbf%s\r\n' "$(<secret)" >saved
    expect 0 weft status "${url[serve]}" --token-file saved --json
    holds out '.pullers == [] and .flows[0].label == "Private"'

    make_token secret
    kill -HUP "${pid[serve]}"
    eventually says serve.log reloaded
    expect 1 weft status "${url[serve]}" --token-file saved
    contains err "the token is wrong"
    expect 0 weft status "${url[serve]}" --token-file secret
    stop serve
}

test_other_origins_and_wrong_requests_are_refused() {
    serve serve a -p tcp --allow-host studio.example
    answers 403 /v1/status -H 'Origin: http://other.example'
    answers 403 /v1/status -H 'Origin: null'
    answers 403 "/v1/thumbnails/$id" -H 'Sec-Fetch-Site: same-site'
    answers 403 /v1/status -H 'Host: other.example:7460'
    answers 200 /v1/status -H 'Host: Studio.example:7460'
    answers 200 /v1/status -H "Origin: ${url[serve]}" -H 'Sec-Fetch-Site: same-origin'

    answers 404 /v2/status
    answers 404 "/v1/flows?domain=$PWD"
    answers 405 /v1/status -X DELETE
    answers 415 "$subscription" -d '{}'
    answers 411 "$subscription" "${json[@]}" -d '{}' -H 'Transfer-Encoding: chunked'
    answers 413 "$subscription" "${json[@]}" -d '{}' -H 'Content-Length: 4194305'
    answers 400 "$subscription" "${json[@]}" -d '{"links": ['
    answers 400 "$subscription" "${json[@]}" -d "{\"links\": [{\"id\": \"$id\"}]}"
    answers 400 /v1/subscriptions/x "${json[@]}" -d '{}'
    shows serve '.pullers == []' || fail "a wrong request began a subscription"
    stop serve
}

make_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=weft -days 2 \
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out "$1" 2>/dev/null
}

test_tls_is_verified_and_its_certificate_renewed() {
    need openssl
    make_certificate first.pem
    cp first.pem cert.pem
    expect 1 weft serve a --listen 127.0.0.1:0 --tls-cert key.pem --tls-key key.pem
    contains err "must be a certificate and its key"
    start play weft play a --id "$id" "${small[@]}"
    serve serve a -p tcp --tls-cert cert.pem --tls-key key.pem
    expect 1 weft status "${url[serve]}"
    contains err "cannot trust"
    pull pull "mxl://${url[serve]#https://}$PWD/a/?id=$id" b -p tcp --ca-file first.pem
    eventually is pull "$id" live

    make_certificate cert.pem
    kill -HUP "${pid[serve]}"
    eventually shows pull '.sources[0].state == "refused"'
    eventually weft status "${url[serve]}" --ca-file cert.pem
    stop pull serve
}

test_a_puller_shows_skew_and_names_wrong_answers() {
    local revision=0
    # shellcheck disable=SC2016 # jq's variables
    local flow='{flows: [{$id, generation: $n, state: "live", label: "a\u001b[2Jb"}]}' \
        described='{$id, generation: $n, via: [{id: "x"}], definition:'
    start mock "$WEFT_BUILD/test/mock-server" answer.json -37000
    pull pull "${url[mock]}" b -p tcp
    eventually shows pull '.sources[0].reason | contains("does not answer as Weft does")'

    answer "$flow + {descriptions: [$described ({id: \"$data_id\"} | tojson)}]}"
    eventually is pull "$id" failed "another flow's id"
    eventually shows pull '.sources[0].skew_ms | . > -37100 and . < -36900'
    eventually says pull.log "s behind this host's"

    answer "$flow + {descriptions: [$described ({\$id} | tojson)}]}"
    eventually is pull "$id" failed '\"format\"'
    lacks_flow b || fail "a mirror was made"

    # The server calls the flow live, but no media has arrived.
    video_flow | jq --arg id "$id" '.id = $id | .tags["urn:x-nmos:tag:grouphint/v1.0"] = ["a:b"]' >f
    answer "$flow + {descriptions: [$described $(jq -Rs . f)}], hindrances: {(\$id): {state: \"live\"}}}"
    eventually is pull "$id" connecting "the link is not up"
    expect 1 weft status "${url[pull]}"
    contains out "a?[2Jb"
    contains out "clock skew -3"
    stop pull
}

run_case "$@"
