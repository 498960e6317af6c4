# Builds the results file of bench/media/compare from the JSON lines of mxlbench and `limits`. A
# repetition that loaded the wrong library, or took the wrong path, is recorded as an error.

def fault($libfabric):
  ((if .contender == "peer" then $peer else $weft end) + "/") as $folder
  | (.contender == "direct") as $direct
  | .line
  | if .error then .error
    elif [.libmxl, .libmxl_fabrics] | any(startswith($folder) | not) then "it loaded another libmxl"
    elif (.libfabric // $libfabric) != $libfabric then "it loaded another libfabric"
    elif (.case | startswith("local") | not) and .direct != $direct then "it took the other path"
    else null end;

(map(.line.libfabric // empty) | first) as $libfabric
| { version: 1,
    machine: {cpu: $cpu, cores: ($cores | tonumber), kernel: $kernel, load: ($load | tonumber),
              steal_percent: ($steal | tonumber)},
    libfabric: ($libfabric // "" | split("/") | last),
    peer: (map(select(.contender == "peer").line.version // empty) | first),
    ms: ($ms | tonumber), rounds: ($turns | tonumber), seconds: ($seconds | tonumber),
    limits: map(select(.method)),
    turns: map(select(.job) | {job, contender} + (fault($libfabric) as $error
      | if $error then {error: $error} else .line | {messages, message_bytes, figures} end)) }
