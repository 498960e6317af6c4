/* The steps of a run: faults, and the recovery from each. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "beds/bed/bed.h"

#define RECOVERY_LIMIT (60 * NS_PER_S)

static double milliseconds(uint64_t ns)
{
    return (double)ns / NS_PER_MS;
}

static bool touches(const struct process *end, int target)
{
    return !end || end->number == (end->role == receive ? target : target % bed->initiator_count);
}

/* A recovery is due on the lanes of `end`, or on all if that is NULL. */
static void expect_media(const struct process *end, uint64_t possible_at)
{
    for (int t = 0; t < bed->target_count; t++) {
        for (enum flow flow = 0; flow < FLOWS && touches(end, t); flow++) {
            bed->lanes[t][flow].possible_at = possible_at;
            bed->lanes[t][flow].awaited = true;
        }
    }
}

static bool is_recovering(const struct lane *lane)
{
    return lane->awaited && lane->flowing_at < lane->possible_at;
}

/* The longest time that a lane took, or has taken so far. One that has recovered is timed once. */
static uint64_t time_recovery(bool *is_over)
{
    uint64_t longest = 0;

    *is_over = true;
    for (int i = 0; i < bed->target_count * FLOWS; i++) {
        struct lane *lane = &bed->lanes[i / FLOWS][i % FLOWS];
        const bool goes_on = is_recovering(lane);
        const uint64_t start = lane->possible_at, end = goes_on ? mxlGetTime() : lane->flowing_at;

        if (lane->awaited)
            longest = MAX(longest, end - MIN(end, start));
        lane->awaited = goes_on;
        *is_over &= !goes_on;
    }
    return longest;
}

static void await_recovery(void)
{
    const uint64_t deadline = clock_deadline(RECOVERY_LIMIT);

    for (int i = 0; i < bed->target_count * FLOWS; i++) {
        while (is_recovering(&bed->lanes[i / FLOWS][i % FLOWS])) {
            if (clock_now_ns() > deadline)
                bed_fail("target %d gets no %s", i / FLOWS, i % FLOWS == VIDEO ? "video" : "sound");
            pass_time(10 * NS_PER_MS);
        }
    }
}

static void await_media(void)
{
    await_recovery();
    time_recovery(&(bool){false});
}

/* ---- Faults ---- */

/* A player that is held up would make the stop shorter than asked, as the media counts time. */
static void stop(struct process *end, uint64_t ns)
{
    kill(end->pid, SIGSTOP);
    const uint64_t until = mxlGetTime() + ns;
    pass_time(ns);
    while (MIN(bed->played_until[VIDEO], bed->played_until[SOUND]) < until)
        pass_time(NS_PER_MS);
    expect_media(end, mxlGetTime());
    kill(end->pid, SIGCONT);
}

static void restart(struct process *end, uint64_t ns)
{
    process_kill(end);
    expect_media(end, CLOCK_NEVER); /* until its set-up has returned */
    pass_time(ns);
    process_start(end);
}

/* This process is on the router. One that does not forward drops packets, and tells nobody. */
static void set_forwarding(const char *value)
{
    static const char *const switches[] = {"/proc/sys/net/ipv4/conf/to-near/forwarding",
                                           "/proc/sys/net/ipv4/conf/to-far/forwarding"};

    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const int fd = open(switches[i], O_WRONLY | O_CLOEXEC);
        if (fd < 0 || write(fd, value, 1) != 1)
            bed_fail("cannot write %s: %m", switches[i]);
        close(fd);
    }
}

static void cut(struct process *unused, uint64_t ns)
{
    set_forwarding("0");
    pass_time(ns);
    set_forwarding("1");
    expect_media(NULL, mxlGetTime());
}

/* The first target and the last initiator are the ones that get killed. */
static const struct fault {
    const char *name;
    void (*strike)(struct process *end, uint64_t ns);
    role_function *role;
} faults[] = {
    {"kill-target", restart, receive},
    {"kill-initiator", restart, initiate},
    {"stop-target", stop, receive},
    {"stop-initiator", stop, initiate},
    {"cut", cut, NULL}, /* last, since only some beds have a router */
};

static struct process *end_of(role_function *role, bool mortal)
{
    if (role == receive)
        return &bed->targets[mortal ? 0 : bed->target_count - 1];
    return &bed->initiators[mortal ? bed->initiator_count - 1 : 0];
}

/* The next fault may come after `pause`. A recovery that it interrupts is timed up to then. */
static void strike(const struct fault *fault, bool mortal, uint64_t ns, bool awaits, uint64_t pause,
                   json_t *report)
{
    json_t *entry = json_pack("{ss sf}", "fault", fault->name, "ms", milliseconds(ns));
    bool is_over;

    weft_log(WEFT_LOG_INFO, "bed: %s for %.0f ms", fault->name, milliseconds(ns));
    fault->strike(end_of(fault->role, mortal), ns);
    if (awaits)
        await_recovery();
    pass_time(pause);
    json_object_set_new(entry, "recovery_ms", json_real(milliseconds(time_recovery(&is_over))));
    json_object_set_new(entry, "interrupted", json_boolean(!is_over));
    json_array_append_new(json_object_get(report, "faults"), entry);
}

/* ---- Random faults ---- */

static uint64_t draw(uint64_t limit)
{
    return (uint64_t)rand_r(&bed->seed) % limit;
}

/* Most last about as long as the ring, where behaviour changes. A few outlast every timeout. */
static uint64_t draw_duration(uint64_t longest)
{
    const uint64_t kind = draw(20), most_ms = kind == 0 ? 7000 : kind < 8 ? 2000 : 400;

    return MIN(draw(most_ms) * NS_PER_MS, longest);
}

static void measure_survivor(json_t *survivor, role_function *role)
{
    json_int_t resident_kib, descriptors;

    process_measure(end_of(role, false), &resident_kib, &descriptors);
    json_array_append_new(json_object_get(survivor, "resident_kib"), json_integer(resident_kib));
    json_array_append_new(json_object_get(survivor, "descriptors"), json_integer(descriptors));
}

static void strike_at_random(uint64_t ns, json_t *report)
{
    const uint64_t deadline = clock_deadline(ns);
    json_t *survivors = json_pack("{s{s[]s[]} s{s[]s[]}}", "initiator", "resident_kib",
                                  "descriptors", "target", "resident_kib", "descriptors");

    while (clock_now_ns() < deadline) {
        const struct fault *fault = &faults[draw(COUNT_OF(faults) - !bed->far)];
        const bool mortal = draw(2) || fault->strike == restart;
        const bool awaits = draw(5) > 0; /* or else the next fault strikes during the recovery */
        const uint64_t duration = draw_duration(ns / 8);

        strike(fault, mortal, duration, awaits, draw(300) * NS_PER_MS, report);
        if (!awaits)
            continue;
        measure_survivor(json_object_get(survivors, "initiator"), initiate);
        measure_survivor(json_object_get(survivors, "target"), receive);
    }
    json_object_set_new(report, "survivors", survivors);
    strike(&faults[0], true, 0, true, 0, report); /* the last of them may not have been awaited */
}

/* ---- Other steps ---- */

static double cpu_ms(const struct process *process)
{
    clockid_t clock;

    if (clock_getcpuclockid(process->pid, &clock) != 0)
        bed_fail("cannot read the CPU time of %s %d", process->name, process->number);
    return milliseconds(clock_read_ns(clock));
}

static void idle(uint64_t ns, json_t *report)
{
    bed->paused = true;
    pass_time(NS_PER_S);

    const double initiator = cpu_ms(bed->initiators), target = cpu_ms(bed->targets);
    const double percent = milliseconds(ns) / 100;
    pass_time(ns);
    json_object_set_new(report, "idle_percent_of_a_core",
                        json_pack("{sf sf}", "initiator",
                                  (cpu_ms(bed->initiators) - initiator) / percent, "target",
                                  (cpu_ms(bed->targets) - target) / percent));
    bed->paused = false;
    expect_media(NULL, mxlGetTime());
    await_media();
}

void await_first_media(void)
{
    await_media();
    for (int i = 0; i < bed->target_count * FLOWS; i++)
        bed->lanes[i / FLOWS][i % FLOWS].missed = 0;
}

void take_step(const char *name, uint64_t ns, json_t *report)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (strcmp(name, faults[i].name) == 0) {
            strike(&faults[i], true, ns, true, 0, report);
            return;
        }
    }
    if (strcmp(name, "random") == 0) {
        strike_at_random(ns, report);
    } else if (strcmp(name, "idle") == 0) {
        idle(ns, report);
    } else if (strcmp(name, "run") == 0) {
        pass_time(ns);
        expect_media(NULL, mxlGetTime());
        await_media();
    } else {
        bed_fail("there is no step '%s'", name);
    }
}
