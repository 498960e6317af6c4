# shellcheck shell=bash
# What the tests of clips share: a clip with a flash and a beep, and finding both in a recording.
# shellcheck source=../service/service.sh
source "$(dirname "${BASH_SOURCE[0]}")/../service/service.sh"

need_clips() {
    need ffmpeg ffprobe jq
    [ -e "$WEFT_BUILD/lib/weft/ffmpeg.so" ] || skip "Weft was built without FFmpeg's libraries"
}

# flash_clip FILE [OUTPUT_OPTION]...: 17 frames at 29.97, which is no whole number of samples. Frame
# 10 is white, and the 44.1 kHz sound has a beep of 5 ms that starts with it.
flash_period=0.567233333
flash_clip() {
    encode -f lavfi -i "color=black:s=48x16:r=30000/1001,trim=end_frame=17,
                        drawbox=c=white:t=fill:enable='eq(n,10)'" \
        -f lavfi -i "aevalsrc='0.9*between(t,0.333667,0.338667)*cos(2*PI*2000*(t-0.333667))':d=0.56" \
        "${@:2}" "$1"
}

# flashes FILE: the time of each white frame.
flashes() {
    encode -copyts -i "$1" -map 0:v:0 -vf 'signalstats,metadata=select:key=lavfi.signalstats.YAVG:value=200:function=greater' \
        -pix_fmt gray -fps_mode passthrough -enc_time_base 1/48000 -f framecrc - |
        awk -F, '!/^#/ { printf "%.6f\n", $3 / 48000 }'
}

# beeps FILE: the time of each whole beep. od prints a line only where the samples change.
beeps() {
    encode -copyts -i "$1" -map 0:a:0 -af 'aresample=48000:async=1:min_hard_comp=0.002:first_pts=0' \
        -ac 1 -f s8 - | od -Ad -td1 -w1 |
        awk 'function end_beep() { if (last - first > 200) printf "%.6f\n", first / 48000 }
             NF == 2 && $2 * $2 > 1600 { if ($1 - last > 480) { end_beep(); first = $1 } last = $1 }
             END { end_beep() }'
}

# is_in_sync FILE PAIRS [AFTER]: at least so many flashes, later than AFTER seconds, have a beep. No
# beep is more than 1 ms from its flash. It prints the count and the worst difference.
is_in_sync() {
    flashes "$1" >flash-times
    beeps "$1" >beep-times
    awk -v wanted="$2" -v after="${3:-0}" -v period=$flash_period -v at=0 '
        FILENAME == "beep-times" { beep[beeps++] = $1; next }
        {
            while (at < beeps && beep[at] < $1 - period / 2) at++
            if (at == beeps || beep[at] > $1 + period / 2) next
            apart = beep[at] > $1 ? beep[at] - $1 : $1 - beep[at]
            if (apart > worst) worst = apart
            pairs += $1 > after
        }
        END {
            printf "%d flashes with a beep, at worst %.3f ms apart\n", pairs, worst * 1000
            exit !(pairs >= wanted && worst <= 0.001)
        }' beep-times flash-times || fail "$1 is out of sync: $(paste flash-times beep-times | tail)"
}

# keeps_its_period: the flashes that is_in_sync found are all whole loops after the first.
keeps_its_period() {
    awk -v period=$flash_period 'NR == 1 { first = $1 }
        { loops = ($1 - first) / period; if ((loops - int(loops + 0.5)) ^ 2 > (0.001 / period) ^ 2) exit 1 }' \
        flash-times || fail "the loop drifts: $(tail flash-times)"
}

# mirror_group RING_SECONDS: the host `a` serves the domain a, and this one pulls it into b.
mirror_group() {
    need curl
    make_domain a "$1" && make_domain b "$1"
    add_host a 2
    host=a serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b -p tcp
}

both_are() { shows pull "[.flows[] | select(.state == \"$1\")] | length == 2"; }

# loop_through_a_cut SECONDS: loops the clip for that long, cuts the link for 2 s, and goes on.
loop_through_a_cut() {
    local size bytes_per_second=254000
    flash_clip clip.mp4 -pix_fmt yuv420p
    mirror_group 1
    host=a launch play weft play a clip.mp4 --group Cam --loop --never-jump
    eventually both_are live
    launch record weft record b --group Cam --output copy.mov --json
    sleep "$1"
    eventually has_bytes copy.mov $(($1 * bytes_per_second))
    cut_off a
    sleep 2
    reconnect a
    eventually both_are live
    size=$(size_of copy.mov)
    eventually has_bytes copy.mov $((size + 4 * bytes_per_second))
    kill "${pid[record]}"
    ends 1 "${pid[record]}" record.log
    holds record.out '(.whole | not) and all(.flows[]; .missing > 0 and .filled == .missing)'
    is_in_sync copy.mov 2 $(($1 + 2))
    keeps_its_period
}
