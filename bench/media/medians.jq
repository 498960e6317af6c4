# Takes the turns of bench/media/compare. Gives a row for each figure of each case: both medians,
# their ratio, and the lowest and highest ratio within a pair of turns.
def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;

to_entries | group_by(.value.case) | sort_by(.[0].key)[] | map(.value)
| .[0].case as $case
| (.[0].figures | keys_unsorted[]) as $figure
| map(select(.side == "weft") | .figures[$figure]) as $weft
| map(select(.side == "peer") | .figures[$figure]) as $peer
| ([$weft, $peer] | transpose | map(.[0] / .[1])) as $ratios
| [$case, $figure, ($weft | median), ($peer | median), ($weft | median) / ($peer | median),
   ($ratios | min), ($ratios | max)]
| @tsv
