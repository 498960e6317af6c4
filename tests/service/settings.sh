#!/usr/bin/env bash
# Wrong flags and configuration files are refused, and the example files are accepted.
source "$(dirname "$0")/service.sh"

refuses_file() {
    echo "$2" >c.json
    refuses 1 "$1" serve --config c.json
    contains err c.json
}

test_wrong_calls_are_named() {
    refuses 2 "give the domain" serve
    refuses 2 "needs --token-file" serve a --listen 192.0.2.1:7460 --check
    refuses 2 "needs --token-file" pull localhost b --listen :7460 --check
    expect 0 weft serve a --listen '[::]:7460' --no-token --check
    refuses 2 "HOST:PORT" serve a --listen 127.0.0.1:65536
    refuses 2 "both a certificate and its key" serve a --tls-cert c.pem
    refuses 2 "go in the file" serve a --config c.json
    refuses 2 "give the server's URL" pull b
    refuses 2 "must start with" pull ftp://localhost b
    refuses 2 "is not id=UUID" pull 'mxl://localhost/a?id=1' b
    refuses 2 "is no UUID" pull localhost b --id 1
    refuses 2 "a token goes in a file" status http://me:word@localhost

    echo short >token
    refuses 1 "has 5 characters" serve a --listen 127.0.0.1:0 --token-file token
    printf 'l\0o\0n\0g\0' >token
    refuses 1 "one word of ASCII" serve a --listen 127.0.0.1:0 --token-file token
    [[ ! -e a && ! -e b ]] || fail "a wrong call made a domain"
}

test_wrong_files_are_named() {
    refuses_file 'neither "serve" nor "pull"' '{}'
    refuses_file 'no setting "lisen"' '{"lisen": "x", "serve": []}'
    refuses_file 'later release' '{"version": 2, "new": 1}'
    refuses_file '"domain" is missing' '{"pull": [{"url": "localhost"}]}'
    refuses_file 'entry 2 of "serve": "domain" must be' '{"serve": [{"domain": "a"}, {"domain": 1}]}'
    refuses_file 'entries 1 and 2' '{"serve": [{"domain": "a"}, {"domain": "a"}]}'
    refuses_file '"labels" must be an array' '{"pull": [{"url": "x", "domain": "b", "labels": "a"}]}'
}

test_the_shipped_configuration_is_right() {
    expect 0 weft serve --check --config "$WEFT_SOURCE/packaging/relay.json"
    # shellcheck disable=SC2016 # a fence of Markdown
    sed -n '/^```json/,/^```$/{/^```/!p}' "$WEFT_SOURCE/docs/replicating.md" >manual.json
    expect 0 weft serve --check --config manual.json
    sed -n '/relay.json: |/,/^---/{/^    /p}' "$WEFT_SOURCE/tests/compat/daemonset.yaml" >pod.json
    expect 0 weft serve --check --config pod.json
}

test_other_commands_load_no_http_library() {
    ldd "$WEFT_BUILD/bin/weft" >needed
    contains needed libmxl
    lacks needed libcurl
    lacks needed libmicrohttpd
}

run_case "$@"
