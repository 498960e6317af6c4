# shellcheck shell=bash
# shellcheck disable=SC2154 # service.sh has `pid`
# A stand-in for a kubelet and a container engine. It runs a pod's containers under bubblewrap, with
# the commands, users, capabilities and mounts of its spec, and this host's /usr and this build for an
# image. It has no cgroups and no seccomp.
#
# NAME.pod is the spec, as JSON. A node is a folder, under which its hostPaths lie. The Secrets are
# the folders of secrets/, and the one ConfigMap is relay.json.

# make_volumes NAME NODE: gives each volume a link in NAME.volumes.
make_volumes() {
    local volume kind source mode group
    mkdir "$1.volumes"
    group=$(jq '.securityContext.fsGroup // 0' "$1.pod")
    while read -r volume kind source mode; do
        volume=$1.volumes/$volume
        case $kind in
        path) (umask 022 && mkdir -p "$2$source") && ln -s "$PWD/$2$source" "$volume" ;;
        secret)
            cp -R "secrets/$source" "$volume"
            chgrp -R "$group" "$volume" && chmod "$(printf %o "$mode")" "$volume"/*
            ;;
        settings) mkdir "$volume" && cp relay.json "$volume" ;;
        esac
    done < <(jq -r '.volumes[] | "\(.name) " + if .hostPath then "path \(.hostPath.path)"
        elif .secret then "secret \(.secret.secretName) \(.secret.defaultMode)" else "settings" end' "$1.pod")
}

# container_command NAME LIST: sets `container` to the command for the first of that list.
container_command() {
    local folder root=(--ro-bind /usr /usr --dev /dev --proc /proc)
    for folder in /bin /lib /lib64 /etc/{resolv.conf,nsswitch.conf,ld.so.cache}; do
        root+=(--ro-bind-try "$folder" "$folder")
    done
    for folder in bin lib; do root+=(--ro-bind "$WEFT_BUILD/$folder" "/opt/$folder"); done
    mapfile -d '' container < <(jq -j --arg volumes "$PWD/$1.volumes" ". as \$pod | .$2[0] |"'
        ($pod.securityContext + .securityContext) as $rights | [
        (.volumeMounts[] | "--dir", .mountPath,
            if .readOnly then "--ro-bind" else "--bind" end, "\($volumes)/\(.name)", .mountPath),
        if $rights.readOnlyRootFilesystem then "--remount-ro", "/" else empty end,
        "setpriv", "--pdeathsig=keep", "--reuid=\($rights.runAsUser)", "--regid=\($rights.runAsGroup)",
        "--groups=\([$rights | .runAsGroup, .fsGroup // empty, .supplementalGroups[]?] | join(","))",
        if $rights.capabilities == {drop: ["ALL"]} then "--bounding-set=-all", "--inh-caps=-all"
        else empty end, .command[], .args[]?] | .[] + "\u0000"' "$1.pod")
    container=(bwrap --die-with-parent --clearenv --setenv PATH /opt/bin:/usr/bin --chdir / --unshare-ipc
        --cap-add ALL --dir /etc --dir /opt "${root[@]}" "${container[@]}")
}

# [host=HOST] start_pod NAME NODE
start_pod() {
    local container
    make_volumes "$@"
    if is_true_of "$1.pod" .initContainers; then
        container_command "$1" initContainers && expect 0 "${container[@]}"
    fi
    container_command "$1" containers && launch "$1" "${container[@]}"
}

# stop_pod NAME: it must still be running, and end cleanly.
stop_pod() {
    kill "$(pgrep -P "${pid[$1]}")" || fail "$1 has ended: $(cat "$1.log")"
    ends 0 "${pid[$1]}" "$1.log"
}

# probe_url NAME ADDRESS PROBE
probe_url() {
    jq -r ".containers[0].$3.httpGet | \"\(.scheme | ascii_downcase)://$2:\(.port)\(.path)\"" "$1.pod"
}

# As a kubelet does, this sends no token, and checks no certificate.
probe() { curl -fs --insecure --noproxy '*' --max-time 5 -o /dev/null "$1" || ! sleep 0.2; }
