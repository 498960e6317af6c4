# Sums up the rounds that `run` prints. Column 4 is native, and 5 to 7 are compared with it.

# Keeps each cell's values in order, for the median.
function insert(cell, value,    i) {
    for (i = ++count[cell]; i > 1 && values[cell, i - 1] > value; i--)
        values[cell, i] = values[cell, i - 1]
    values[cell, i] = value
}

function median(cell) {
    return values[cell, int((count[cell] + 1) / 2)]
}

# Sets `mean`, the geometric one of the sessions' medians, and its `margin`.
function estimate(size, column,    session, value, n, sum, squares) {
    for (session in sessions) {
        value = log(median(session SUBSEP size SUBSEP column))
        n++
        sum += value
        squares += value * value
    }
    mean = exp(sum / n)
    # The first factor is close to Student's t, from five sessions up.
    margin = mean * (n > 1 ? (1.96 + 3 / (n - 1)) * sqrt((squares - sum * sum / n) / (n - 1) / n) : 1)
}

{
    sessions[$1]
    if (!($2 in seen))
        sizes[++size_count] = $2
    seen[$2]
    insert($1 SUBSEP $2 SUBSEP 4, 1000 * $3 / $4)
    for (column = 5; column <= 7; column++)
        insert($1 SUBSEP $2 SUBSEP column, $4 / $column)
}

END {
    printf "%8s %12s %15s %15s %15s\n", "bytes", "native MB/s", "control", "healthy", "emulated"
    for (i = 1; i <= size_count; i++) {
        estimate(sizes[i], 4)
        printf "%8d %12.0f", sizes[i], mean
        for (column = 5; column <= 7; column++) {
            estimate(sizes[i], column)
            printf "  %6.3f +-%.3f", mean, margin
        }
        printf "\n"
    }
    for (session in sessions)
        session_count++
    printf "%d sessions\n", session_count
}
