# What both converters share: making plain text safe for roff.

function roff(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\\\-", text)
    gsub(/'/, "\\\\(aq", text)
    sub(/^\./, "\\\\\\&.", text)
    return text
}

function trim(text) {
    sub(/^ +/, "", text)
    sub(/ +$/, "", text)
    return text
}

function title(page, section) {
    print ".TH " toupper(page) " " section " " date " \"Weft " version "\" \"Weft manual\""
    print ".nh\n.ad l\n.SH NAME"
}
