# Reduces the results of bench/media/compare to the rows that its tables and its plot share.

def median:
  if length == 0 then null else sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2 end;
def over($a; $b): if $a and $b then $a / $b else null end;

def figure($job; $contender; $name):
  [.turns[] | select(.job == $job and .contender == $contender) | .figures[$name] // empty] | median;

# The measurements that the tables and the plot show. `more` marks those where more is better.
def measurements:
  def both_modes: {mode: ("blocking", "polling")};
  def latency($title; $case):
    both_modes | . + {title: "\($title), p50 µs, \(.mode)", case: "\($case)_latency", figure: "p50_us"};
  ({case: "video_throughput", mode: "blocking"}
   | . + {title: "1080p, GB/s", figure: "gb_per_s", more: true},
     . + {title: "1080p, CPU s/GB", figure: "cpu_s_per_gb"}),
  latency("1080p grain"; "video"),
  latency("Tenth of a grain"; "slice"),
  (both_modes | . + {title: "Audio 48 × 64, blocks/s, \(.mode)", case: "audio64_throughput",
                     figure: "per_s", more: true}),
  latency("Audio 48 × 64"; "audio64"),
  latency("4 KiB grain"; "data"),
  latency("Stereo block"; "audio2");

# The median of one figure, for each method of `limits` that applies to the provider. One in which
# the sender writes into the receiver's ring does not: nothing could stop a sender that was replaced.
def methods($provider; $name):
  .limits | map(select((.method | startswith("tcp")) == ($provider == "tcp") and .[$name]
                        and (.method | contains("each end") | not)))
  | group_by(.method) | map(map(.[$name]) | median);

# The best figure that the machine allows. The latency of a large message is its size over the best
# throughput.
def machine_limit($provider; $item; $job):
  (methods($provider; "gb_per_s") | max) as $rate
  | if $item.figure == "gb_per_s" then $rate
    elif $item.figure == "cpu_s_per_gb" then methods($provider; "cpu_s_per_gb") | min
    elif $item.case | test("video|slice") then
      over([.turns[] | select(.job == $job).message_bytes // empty][0]; $rate) | over(.; 1000)
    elif $job == "tcp data_latency polling" then methods($provider; "one_way_us") | min
    else null end;

# One row for each measurement that was made on the provider.
def rows($provider):
  measurements as $item
  | "\($provider) \($item.case) \($item.mode)" as $job
  | select(any(.turns[]; .job == $job))
  | figure($job; "peer"; $item.figure) as $peer
  | machine_limit($provider; $item; $job) as $limit
  | def cells($contender):
      figure($job; $contender; $item.figure) as $value
      | { value: $value, ratio: over($value; $peer),
          p99: over(figure($job; $contender; "p99_us"); figure($job; "peer"; "p99_us")),
          share: (if $item.more then over($value; $limit) else over($limit; $value) end) };
    { title: $item.title, more: $item.more, peer: $peer,
      direct: cells("direct"), libfabric: cells("libfabric") };
