#!/usr/bin/env bash
# What packages.sh does in its guest, which runs systemd and has the packages in /debs.
source "$(dirname "$0")/../support/test.sh"

id=5fbec3b1-1b0f-417d-9059-8b94a47197ed

pid_of() { systemctl show --value -p MainPID "$1"; }
is_mirrored() { weft ls "/dev/shm/$1" --json 2>/dev/null | grep -q '"state":"live"'; }
has_restarted() { [[ $(pid_of "$1") != 0 && $(pid_of "$1") != "$2" ]]; }
pull_into() { echo "{\"url\": \"127.0.0.1\", \"domain\": \"/dev/shm/$1\"}"; }

test_services() {
    local server puller
    [ -d /debs ] || fail "this starts services, so it runs only in the guest that packages.sh makes"
    exec >/dev/console 2>&1 # the journal would lose the last words
    ! systemctl is-active weft.service || fail "installing started the service"
    mkdir -p /etc/weft /dev/shm/studio
    echo '{"serve": [{"domain": "/dev/shm/studio"}]}' >/etc/weft/relay.json
    echo "{\"listen\": \"127.0.0.1:7461\", \"pull\": [$(pull_into one)]}" >/etc/weft/gallery.json
    chown weft /dev/shm/studio
    weft play /dev/shm/studio --id $id --size 96x8 --rate 5 &
    systemctl start weft.service weft@gallery.service
    eventually is_mirrored one
    server=$(pid_of weft.service) puller=$(pid_of weft@gallery.service)
    [ "$(stat -c %U "/proc/$server")" = weft ] || fail "it does not run as its own user"

    echo '{"pul": []}' >/etc/weft/gallery.json
    ! systemctl reload weft@gallery.service || fail "a wrong file was reloaded"
    echo "{\"listen\": \"127.0.0.1:7461\", \"pull\": [$(pull_into one), $(pull_into two)]}" \
        >/etc/weft/gallery.json
    systemctl reload weft@gallery.service
    eventually is_mirrored two

    kill -KILL "$server"
    eventually has_restarted weft.service "$server"
    expect 0 weft record /dev/shm/two $id --count 1 --gaps skip --output frame

    dpkg -i /debs/weft_*.deb
    [ "$(pid_of weft@gallery.service)" = "$puller" ] || fail "a reload or an upgrade restarted it"
    server=$(pid_of weft.service)
    dpkg -r weft
    [[ ! -e /proc/$server && ! -e /proc/$puller ]] || fail "removing the package left it running"
    echo "the services passed"
}

run_case "$@"
