# Draws the results of bench/media/compare as an SVG bar chart of each path against the baseline.
# It takes a list of runs, and pools their repetitions.
include "rows";

def colours: {direct: "#1f6fb2", libfabric: "#e69f00"};
def top: 64;
def pitch: 24;

# A panel is 300 wide, and its logarithmic axis runs from 1/4 to 32.
def x($left): $left + 300 * ([[log2 + 2, 0] | max, 7] | min) / 7 | round;
def gain($row): if $row.more then . else 1 / . end;

def text($x; $y; $anchor): "<text x='\($x)' y='\($y)' text-anchor='\($anchor)'>\(.)</text>";
def line($x; $y; $height; $colour): "<path d='M\($x) \($y)v\($height)' stroke='\($colour)'/>";
def box($x; $y; $width; $colour): "<rect x='\($x)' y='\($y)' width='\($width)' height='8' fill='\($colour)'/>";

def bar($row; $path; $left; $y):
  $row[$path] | select(.ratio)
  | ([(1, (.ratio | gain($row))) | x($left)] | sort) as [$from, $to]
  | box($from; $y; $to - $from; colours[$path]);

def panel($provider; $left; $titles):
  ($titles | length * pitch) as $height
  | ($provider | text($left + 150; top - 8; "middle")),
    ((0.25, 0.5, 1, 2, 4, 8, 16, 32) | x($left) as $x
     | line($x; top; $height; if . == 1 then "#777" else "#e4e4e4" end),
       ("\(.)×" | text($x; top + $height + 16; "middle"))),
    (rows($provider) | . as $row | (top + pitch * ($titles | index($row.title))) as $y
     | bar($row; "direct"; $left; $y + 3), bar($row; "libfabric"; $left; $y + 13));

{turns: [.[].turns[]], limits: []}
| ([rows("tcp", "shm").title] as $measured | [measurements.title | select(IN($measured[]))]) as $titles
| (top + pitch * ($titles | length) + 28) as $height
| "<svg xmlns='http://www.w3.org/2000/svg' width='910' height='\($height)' font-family='sans-serif' font-size='12'>",
  "<rect width='910' height='\($height)' fill='white'/>",
  ("Times better than the baseline: more throughput, or less time and CPU" | text(10; 22; "start")),
  box(560; 14; 16; colours.direct), ("direct" | text(581; 22; "start")),
  box(640; 14; 16; colours.libfabric), ("libfabric" | text(661; 22; "start")),
  ($titles | to_entries[] | (top + pitch * .key + 16) as $y | .value | text(232; $y; "end")),
  panel("tcp"; 244; $titles), panel("shm"; 590; $titles),
  "</svg>"
