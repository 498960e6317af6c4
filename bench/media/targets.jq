# The targets, and how the results of bench/media/compare stand to them. The input is those results.

def median:
  if length == 0 then null else sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2 end;
def over($a; $b): if $a and $b then $a / $b else null end;

def figure($job; $contender; $name):
  [.turns[] | select(.job == $job and .contender == $contender) | .figures[$name] // empty] | median;

# A target is a ratio to the peer: the least if more is better, else the most. `tcp` and `shm` hold
# the direct path to it, and `fabric` the libfabric path, on the providers that it names.
def targets:
  def video: {tcp: 0.95, shm: 0.95};
  def latency($title; $case; $blocking; $polling):
    ({mode: "blocking"} + $blocking, {mode: "polling"} + $polling)
    | {title: "\($title), p50 µs, \(.mode)", case: "\($case)_latency", figure: "p50_us"} + .;
  def whole($title; $case):
    {tcp: 0.8, shm: 0.6, fabric: (video | map_values(1 / .))} | latency($title; $case; .; .);
  def blocks: {title: "Audio 48 × 64, blocks/s, \(.mode)", case: "audio64_throughput",
               figure: "per_s", more: true, fabric: {tcp}} + .;
  ({case: "video_throughput", mode: "blocking"}
   | . + {title: "1080p, GB/s", figure: "gb_per_s", more: true, tcp: 1.4, shm: 1.8, fabric: video},
     . + {title: "1080p, CPU s/GB", figure: "cpu_s_per_gb", tcp: 0.85, shm: 0.35}),
  whole("1080p grain"; "video"),
  whole("Tenth of a grain"; "slice"),
  ({mode: "blocking", tcp: 3}, {mode: "polling", tcp: 6, shm: 3} | blocks),
  latency("Audio 48 × 64"; "audio64"; {}; {tcp: 0.25, shm: 0.5, fabric: {tcp: 0.25}}),
  latency("4 KiB grain"; "data"; {}; {tcp: 1, shm: 1}),
  latency("Stereo block"; "audio2"; {}; {tcp: 1, shm: 1, fabric: {tcp: 1}});

# The figure of each of `limits`' ways that a provider could take.
def ways($provider; $name):
  .limits | map(select((.method | startswith("tcp")) == ($provider == "tcp") and .[$name]))
  | group_by(.method) | map(map(.[$name]) | median);

# What the machine allows. For a large message's latency, that is its bytes at the best rate.
def machine_limit($provider; $target; $job):
  (ways($provider; "gb_per_s") | max) as $rate
  | if $target.figure == "gb_per_s" then $rate
    elif $target.figure == "cpu_s_per_gb" then ways($provider; "cpu_s_per_gb") | min
    elif $target.case | test("video|slice") then
      over([.turns[] | select(.job == $job).message_bytes // empty][0]; $rate) | over(.; 1000)
    elif $job == "tcp data_latency polling" then ways($provider; "one_way_us") | min
    else null end;

# One for each target that was measured on the provider.
def rows($provider):
  targets as $target
  | "\($provider) \($target.case) \($target.mode)" as $job
  | select(any(.turns[]; .job == $job))
  | figure($job; "peer"; $target.figure) as $peer
  | machine_limit($provider; $target; $job) as $limit
  | def standing($contender; $goal):
      figure($job; $contender; $target.figure) as $value
      | over($value; $peer) as $ratio
      | { value: $value, ratio: $ratio, goal: $goal,
          met: (if $ratio and $goal | not then null
                elif $target.more then $ratio >= $goal else $ratio <= $goal end),
          p99: over(figure($job; $contender; "p99_us"); figure($job; "peer"; "p99_us")),
          share: (if $target.more then over($value; $limit) else over($limit; $value) end) };
    { title: $target.title, more: $target.more, peer: $peer,
      direct: standing("direct"; $target[$provider]),
      libfabric: standing("libfabric"; $target.fabric[$provider]) };
