# Formats a list of results of bench/media/compare as Markdown. A cell has the range of the runs.
include "rows";

def places($n): pow(10; $n) as $scale | . * $scale | round / $scale | tostring;

# A number, how to write it, and its unit.
def brief:
  {value: ., unit: "",
   text: ((values | places(if . >= 100 then 0 elif . >= 10 then 1 elif . >= 1 then 2 else 3 end)) // null)};
def times: {value: ., text: ((values | places(2)) // null), unit: "×"};
def percent: {value: ., text: ((values | . * 100 | places(0)) // null), unit: "%"};

def table($title; $heads; rows): {$title, $heads, rows: [rows]};

def against_peer($provider; $path):
  table("\($provider), \($path) path";
    ["Case", "Weft", "Baseline", "Ratio", "p99 ratio", "Share of limit"];
    rows($provider) | . as $row | .[$path]
    | [ $row.title, (.value | brief), ($row.peer | brief), (.ratio | times),
        (.p99 | times), (.share | percent) ]);

def each_path: ("tcp", "shm") as $provider | {$provider, path: ("direct", "libfabric")};

def first_lap:
  table("The first lap of a ring: 1080p grain, p50 µs, blocking";
    ["Path", "First lap", "Later laps", "Ratio"];
    each_path as {$provider, $path} | "\($provider) video_latency blocking" as $job
    | [figure($job; $path; "first_lap_p50_us", "p50_us")] | select(.[0])
    | ["\($provider), \($path)", (.[] | brief), (over(.[0]; .[1]) | times)]);

def one_thread:
  table("Open, commit and read in one thread, ns"; ["Case", "Weft", "Baseline", "Ratio"];
    ("grain", "audio") as $kind
    | [figure("local_\($kind)"; "direct", "peer"; "ns_a_turn")] | select(.[0])
    | [$kind, (.[] | brief), (over(.[0]; .[1]) | times)]);

def growth:
  table("Scaling: CPU seconds per GB delivered";
    ["Load", "Path", "Smallest", "Largest", "Ratio"];
    (["1 to 16 targets", "targets 1", "targets 16"], ["1080p to 4320p", "targets 1", "height 4320"],
     ["10 to 200 data flows", "flows 10", "flows 200"]) as [$title, $least, $most]
    | each_path as {$provider, $path}
    | [figure("scale \($provider) \($least, $most)"; $path; "cpu_s_per_gb")] | select(all)
    | [$title, "\($provider), \($path)", (.[] | brief), (over(.[1]; .[0]) | times)]);

def machine_limits:
  table("The machine's limits"; ["Method", "GB/s", "CPU s/GB", "One way, µs"];
    .limits | group_by(.method)[]
    | [.[0].method, (("gb_per_s", "cpu_s_per_gb", "one_way_us") as $name
       | map(.[$name] // empty) | median | brief)]);

def failures:
  table("Repetitions that failed, and are left out"; ["Job", "Library", "Cause"];
    .turns[] | select(.error) | [.job, .contender, .error]);

def range_of_cells:
  if .[0] | type == "string" then .[0]
  else map(select(.value)) | sort_by(.value)
    | if length == 0 then "–"
      elif first.text == last.text then first.text + first.unit
      else "\(first.text) to \(last.text)\(last.unit)" end
  end;

# Takes the same table from each run. The texts in a row name it.
def markdown:
  .[0] as {$title, $heads}
  | [.[].rows[]] | select(length > 0)
  | to_entries | group_by(.value | map(strings)) | sort_by(.[0].key)
  | "", "### \($title)", "",
    ($heads, ($heads | map("---")), (.[] | map(.value) | transpose | map(range_of_cells))
     | "| " + join(" | ") + " |");

def machine($name): map(.machine[$name] | brief) | range_of_cells;

"Measured on \(.[0].machine | "\(.cores) cores of \(.cpu), Linux \(.kernel)"), with a load of \(machine("load")) at the start,",
"and \(machine("steal_percent"))% of the time stolen by a hypervisor. The baseline is \(if .[0].peer then "MXL \(.[0].peer)" else "absent" end), and libfabric is `\(.[0].libfabric)`.",
(if length > 1 then "Each cell has the range of \(length) runs. " else "" end)
  + "A run gives the median of \(.[0].rounds) repetitions of \(.[0].ms) ms.",
(map([(each_path as {$provider, $path} | against_peer($provider; $path)),
      first_lap, one_thread, growth, machine_limits, failures]) | transpose[] | markdown)
