#!/usr/bin/env bash
# Checks the Helm chart with helm and a real control plane, and runs its pods with this build.
source "$(dirname "$0")/../service/plant_tools.sh"
source "$(dirname "$0")/../docs/transcript.sh"
source "$(dirname "$0")/kubelet.sh"

chart=$WEFT_SOURCE/packaging/kubernetes/weft
reader=$WEFT_SOURCE/packaging/kubernetes/reader.yaml
service=weft.weft.svc.cluster.local
everything=(--set 'tls.secret=weft-tls,tls.encryptMedia=false,hostNetwork=true,update.maxSurge=0'
    --set 'rdma.resources.rdma/hca=1,monitoring.serviceMonitor=true,monitoring.alerts=true'
    --set 'controlTokenSecret=,port=7000,pull.conceal=repeat,settings.threads=2,podLabels.a=b'
    --set-json 'extraPulls=[{"url": "studio.example", "domain": "/dev/shm/mxl-studio"}]')

as_json() { kubectl label --local -f - unused- -o json | jq -s 'map({(.kind): .}) | add'; }

# render HELM_OPTION...: leaves the objects in chart.json, by their kinds.
render() {
    expect 0 helm template weft "$chart" -n weft "$@"
    as_json <out >chart.json
    jq -r '.ConfigMap.data["relay.json"]' chart.json >relay.json
}

refuses_value() {
    expect 1 helm template weft "$chart" --set "$2"
    contains err "$1"
}

test_helm_and_weft_accept_what_it_renders() {
    expect 0 helm lint --strict "$chart" "${everything[@]}"
    render && expect 0 weft serve --check --config relay.json
    holds relay.json '.pull[0] | .on_demand and .provider == "tcp"'
    render "${everything[@]}" && expect 0 weft serve --check --config relay.json
    holds relay.json '.threads == 2 and .pull[0].conceal == "repeat" and .pull[0].provider == null'
    holds chart.json '.DaemonSet.spec.template.spec | .containers[0].resources.limits["rdma/hca"] == 1
        and any(.volumes[]; .hostPath.path == "/dev/shm/mxl-studio")'
    holds chart.json "[.PrometheusRule.spec.groups[].rules[]] | length ==
        $(grep -c -- '- alert:' "$WEFT_SOURCE/packaging/monitoring/alerts.yml")"

    refuses_value hostnetwork hostnetwork=true
    refuses_value /user user=0
    refuses_value /domain domain=/dev/shm/../..
    refuses_value 'must not be tokenSecret' controlTokenSecret=weft
    refuses_value 'cannot be encrypted' tls.secret=a,rdma.resources.efa=1
}

# ---- The control plane ----

is_ready() { kubectl get --raw /readyz &>/dev/null || ! sleep 1; }

start_control_plane() {
    local try
    export KUBECONFIG=$PWD/kubeconfig
    openssl genrsa -out accounts.key 2048 2>/dev/null
    make_token admin.token && echo "$(<admin.token),admin,1,system:masters" >tokens.csv
    launch etcd etcd --data-dir etcd
    launch apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs \
        --bind-address 127.0.0.1 --advertise-address 192.0.2.1 --token-auth-file tokens.csv \
        --service-cluster-ip-range 198.51.100.0/24 --service-account-issuer https://localhost \
        --service-account-{,signing-}key-file=accounts.key \
        --disable-admission-plugins TaintNodesByCondition
    eventually test -s certs/apiserver.key
    {
        kubectl config set-cluster test --server https://127.0.0.1:6443 \
            --certificate-authority certs/apiserver.crt
        kubectl config set-credentials admin --token "$(<admin.token)"
        kubectl config set-context test --cluster test --user admin
        kubectl config use-context test
    } >/dev/null
    for ((try = 0; try < 300; try++)); do ! is_ready || break; done
    is_ready || fail "the API server is not ready: $(tail apiserver.log)"
    launch controllers kube-controller-manager --kubeconfig kubeconfig --secure-port 0 \
        --leader-elect=false --controllers daemonset,serviceaccount,endpointslice,persistentvolume-binder
    launch scheduler kube-scheduler --kubeconfig kubeconfig --secure-port 0 --leader-elect=false
    eventually has serviceaccounts 'length == 1' -n default
}

# has KIND FILTER [KUBECTL_OPTION]...: jq's filter is true of the list, which is left in objects.json.
has() {
    kubectl -n weft get "$1" -o json "${@:3}" >objects.json &&
        is_true_of objects.json ".items | $2" || ! sleep 1
}

add_node() {
    jq -n --arg name "$1" '{apiVersion: "v1", kind: "Node",
        metadata: {name: $name, labels: {"kubernetes.io/os": "linux"}},
        status: {capacity: {cpu: "8", memory: "8Gi", pods: "10"}}}' | kubectl create -f -
}

# report_pods CONDITION: as the kubelets would. The pods get the addresses 192.0.2.10 and up.
report_pods() {
    local pod n=10
    for pod in $(kubectl -n weft get pods -o name); do
        kubectl -n weft patch "$pod" --subresource status --type merge -p "{\"status\": {
            \"phase\": \"Running\", \"podIP\": \"192.0.2.$((n++))\",
            \"conditions\": [{\"type\": \"Ready\", \"status\": \"$1\"}]}}"
    done
}

# submit_pod NAMESPACE STATUS [FILTER]: would the chart's pod be admitted there?
submit_pod() {
    jq ".DaemonSet.spec.template | {apiVersion: \"v1\", kind: \"Pod\", metadata: {name: \"a\"}, spec} |
        ${3:-.}" chart.json >pod.json
    expect "$2" kubectl -n "$1" create --dry-run=server -f pod.json
}

follow_the_tutorial() {
    local n
    read_transcript "$WEFT_SOURCE/docs/tutorial.md"
    for n in "${!commands[@]}"; do
        [ "${prompts[n]}" != admin ] || expect 0 env -C "$WEFT_SOURCE" bash -ec "${commands[n]}"
    done
}

test_a_control_plane_admits_schedules_and_updates_it() {
    add_host unused 2
    start_control_plane
    add_node one && add_node two
    kubectl label namespace default pod-security.kubernetes.io/enforce=restricted
    follow_the_tutorial
    eventually has pods '[.[].spec.nodeName] | sort == ["one", "two"]'
    eventually has pods 'length == 1 and .[0].spec.nodeName' -n default
    report_pods False
    eventually has endpointslices '[.[].endpoints[]? | select(.conditions.ready)] | length == 2'
    report_pods True

    # Only the node's folders, and preparing them, keep the pod from the strictest standard.
    render --set prepareFolders=false
    submit_pod default 1 && contains err hostPath
    submit_pod default 0 '.spec.volumes |= map(if .hostPath then {name, emptyDir: {}} else . end)'
    render "${everything[@]}" && submit_pod weft 0
    jq '.DaemonSet, .Service, .ConfigMap | .metadata.name = "other"' chart.json >objects
    expect 0 kubectl create --dry-run=server --validate=strict -f objects
    expect 0 kubectl apply --dry-run=server -f "$WEFT_SOURCE/tests/compat/daemonset.yaml"

    # On the host's network too, the scheduler must put a new pod beside the old.
    local update=(helm upgrade weft "$chart" -n weft
        --set 'hostNetwork=true,update.maxSurge=100%,update.minReadySeconds=0')
    expect 0 "${update[@]}"
    eventually has pods 'map(select(.spec.nodeName)) | length == 4'
    report_pods True
    eventually has pods 'map(select(.metadata.deletionTimestamp)) | length == 2'
    expect 0 "${update[@]}" --set settings.threads=2
    eventually has pods 'map(select(.spec.hostNetwork and .spec.nodeName and
        (.metadata.deletionTimestamp | not))) | length == 4'
}

# ---- The pods ----

make_secrets() {
    mkdir -p secrets/{weft,weft-control,weft-tls}
    make_token token && cp token secrets/weft && make_token secrets/weft-control/token
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=weft \
        -addext "subjectAltName=DNS:$service" \
        -keyout secrets/weft-tls/tls.key -out secrets/weft-tls/tls.crt 2>/dev/null
    cp secrets/weft-tls/{tls,ca}.crt
}

# publish N...: the service has the pods at those addresses.
publish() {
    printf "192.0.2.%s $service\n" "$@" >hosts
    kill -HUP "${pid[dns]}"
}

# start_weft NAME NODE N: the chart's pod, at the address N.
start_weft() {
    [ -n "${pid[h$3]:-}" ] || add_host "h$3" "$3"
    jq .DaemonSet.spec.template.spec chart.json >"$1.pod"
    host=h$3 start_pod "$1" "$2"
    url[$1]=$(probe_url "$1" "192.0.2.$3" startupProbe)
    eventually probe "${url[$1]}"
    probe "$(probe_url "$1" "192.0.2.$3" readinessProbe)"
    probe "$(probe_url "$1" "192.0.2.$3" livenessProbe)"
    url[$1]=${url[$1]%/healthz}
}

# start_writer NAME NODE: a user of its own, in the chart's group.
start_writer() {
    jq --arg id "$id" '.securityContext += {runAsUser: 1001, supplementalGroups: [7460]} |
        .containers[0] += {command: ["weft", "play", "/dev/shm/mxl", "--id", $id],
            args: ["--size", "96x8", "--rate", "25"]} |
        .containers[0].volumeMounts[0].readOnly = false' example.pod >"$1.pod"
    start_pod "$@"
}

# The nodes `a` and `b`, with a writer on the first, and the example's reader on the second.
start_cluster() {
    local node
    [ "$(id -u)" = 0 ] || skip "running pods as their own users takes root"
    need bwrap setpriv pgrep
    echo insecure >.curlrc && export CURL_HOME=$PWD
    render --set settings.threads=1 "$@" && make_secrets
    for node in a b; do mkdir -p $node/dev/shm && make_domain $node/dev/shm/mxl; done
    add_host h2 2 && : >hosts && start_dns && publish 2 3
    start_weft a1 a 2 && start_weft b1 b 3

    as_json <"$reader" >reader.json
    jq '.PersistentVolume.spec.hostPath as $path | .Pod.spec | .volumes[0].hostPath = $path' \
        reader.json >example.pod
    start_writer writer a
    eventually is b1 "$id" available
    start_pod example b
    ends 0 "${pid[example]}" example.log
    jq '.containers[0].args = ["--gaps", "stop", "--output", "/dev/null", "--json"]' example.pod >reader.pod
    start_pod reader b
    eventually carries b1 1
}

# carries NAME COUNT: its mirror gets media, and has that many links that are up.
carries() {
    shows "$1" "any(.flows[]; .role == \"mirror\" and .lag_ms and
        ([.links[] | select(.state | IN(\"live\", \"degraded\", \"standby\"))] | length == $2))"
}

# The reader has missed nothing, up to and past the last update.
stop_cluster() {
    eventually shows b2 'any(.flows[]; .role == "mirror" and any(.links[]; .units > 25))'
    stop_pod reader && stop_pod a2 && stop_pod b2
    holds reader.out '.whole and .end == "signal" and .units > 25'
}

has_routes() { get "$1" /v1/routes >routes.json && is_true_of routes.json '.routes | length == 1'; }

test_pods_replicate_with_tls_and_are_updated_on_air() {
    start_cluster --set tls.secret=weft-tls
    holds status.json 'any(.flows[].links[]; .encrypted)'
    curl -fsS --noproxy '*' -X PUT -H "Authorization: Bearer $(<secrets/weft-control/token)" \
        -H 'Content-Type: application/json' -d '{"labels": []}' "${url[b1]}/v1/routes/kept" >/dev/null

    start_weft a2 a 4 && publish 2 3 4
    eventually carries b1 2
    stop_pod a1 && publish 3 4
    eventually carries b1 1
    start_weft b2 b 5 && publish 3 4 5
    eventually is b2 "$id" standby
    stop_pod b1 && publish 4 5
    eventually carries b2 1
    eventually has_routes b2
    stop_cluster
}

test_pods_on_the_hosts_network_are_updated_on_air() {
    start_cluster --set hostNetwork=true
    start_weft a2 a 2
    eventually says a2.log "takes over"
    stop_pod a1
    eventually says a2.log "took over"
    eventually shows a2 'any(.flows[].links[]; .units > 0)'
    start_weft b2 b 3
    eventually says b2.log "takes over"
    stop_pod b1
    eventually says b2.log "took over"
    eventually carries b2 1
    stop_cluster
}

test_a_writer_moves_to_a_node_that_mirrors_its_flow() {
    start_cluster
    stop_pod reader && stop_pod writer
    eventually lacks_flow b/dev/shm/mxl
    start_writer moved b
    eventually is a1 "$id" available
    cp example.pod again.pod && start_pod again a
    ends 0 "${pid[again]}" again.log
    holds again.out .whole
}

# The tools are fetched first, since the cases have no network but their own.
if [ -z "${WEFT_TEST_IS_ISOLATED:-}" ]; then
    tools=$(source "$WEFT_SOURCE/scripts/common.sh" &&
        conda_prefix kubernetes kubernetes-{server,client}=1.34 kubernetes-helm etcd) ||
        skip "Kubernetes cannot be installed from conda-forge here"
    PATH=$tools/bin:$PATH
    # Root stays outside a user namespace, in which it would be the only user.
    [ "$(id -u)" != 0 ] || WEFT_TEST_IS_ISOLATED=1 exec unshare --net bash "$0" "$@"
fi
enter_plant "$@"
run_case "$@"
