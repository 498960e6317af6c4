# shellcheck shell=bash
# Fills and drives the stand-in for an NMOS registry and its Nodes (mock_nmos.c).
# shellcheck source=../service/service.sh
source "$(dirname "${BASH_SOURCE[0]}")/service.sh"

mxl=urn:x-nmos:transport:mxl
connection=/x-nmos/connection/v1.2

# uuid KIND N: Node N has the Device N and the Receiver N, of the kinds a, b and c.
uuid() { printf '%s%07d-0000-4000-8000-000000000000' "$1" "$2"; }

register() { echo "{\"list\": \"$1\", \"resource\": $2}" >>registered; }

# add_node N CONTROL HOST...
add_node() {
    local endpoints
    printf -v endpoints '{"host": "%s"},' "${@:3}"
    register nodes "{\"id\": \"$(uuid a "$1")\", \"api\": {\"endpoints\": [${endpoints%,}]}}"
    register devices "{\"id\": \"$(uuid b "$1")\", \"node_id\": \"$(uuid a "$1")\", \"controls\": [\
{\"type\": \"urn:x-nmos:control:sr-ctrl/v1.0\", \"href\": \"${2/v1.2/v1.0}\"},\
{\"type\": \"urn:x-nmos:control:sr-ctrl/v1.2\", \"href\": \"$2\"}]}"
    add_receiver "$1" "$1"
}

# add_receiver N DEVICE [TRANSPORT]: it is disconnected, and may read any domain.
add_receiver() {
    local receiver
    receiver=$(uuid c "$1")
    echo '[{"mxl_domain_id": {}}]' >"$receiver.constraints"
    [ -e "$receiver.active" ] || echo '{"master_enable": false}' >"$receiver.active"
    register receivers "{\"id\": \"$receiver\", \"device_id\": \"$(uuid b "$2")\",\
 \"label\": \"In $1\", \"version\": \"0:1\", \"transport\": \"${3:-$mxl}\"}"
}

constrain() { echo "[{\"mxl_domain_id\": {\"enum\": [\"$2\"]}}]" >"$(uuid c "$1").constraints"; }

# patch N ENABLE FLOW_ID [DOMAIN_ID]: what a controller does.
patch() {
    get node "$connection/single/receivers/$(uuid c "$1")/staged" --fail -X PATCH "${json[@]}" -d "
        {\"master_enable\": $2, \"activation\": {\"mode\": \"activate_immediate\"},
         \"transport_params\": [{\"mxl_flow_id\": \"$3\", \"mxl_domain_id\": \"${4:-auto}\"}]}"
}

mock() { start "$1" "$WEFT_BUILD/test/mock-nmos" "$2" "$3"; }
