/*
 * A simulated network: real flows, routes and protocol, on scripted links and a scripted clock.
 *
 *     source 0 --.
 *                 >-- hop 0 --> mirror 0 -- hop 1 --> mirror 1 -- hop 2 --> mirror 2
 *     source 1 --'
 *
 * The sources have different media at the same indices, and hop 0 switches between them. A world
 * has one to three hops, and every mirror has readers.
 */
#pragma once

#include "fabrics/content.h"
#include "fabrics/route.h"
#include "fabrics/script.h"
#include "fabrics/weft/receiver.h"
#include "link/liveness.h"

enum {
    WORLD_SOURCES = 2,
    WORLD_HOPS_MAX = 3,
    WORLD_PARTS = 4, /* a grain is written and sent in quarters */
    WORLD_GRAINS_MAX = 10,
    WORLD_WORDS_MAX = 1024, /* of a grain, or of all the samples that readers can reach */
};

struct host {
    mxlInstance instance;
    mxlFlowWriter writer;
    mxlFlowReader reader;
    struct weft_ring *ring, *read_ring; /* the writer's and the reader's */
    const struct weft_ring_shape *shape;
};

struct source {
    struct host host;
    bool is_on_sdk;
    uint16_t take;  /* names its content, and changes whenever its epoch should */
    uint64_t epoch; /* Weft's writer's, when that take began */
    uint64_t index; /* its grain, or the end of its samples */
    uint16_t committed;
    uint8_t *payload; /* of the open grain, or NULL */
    mxlGrainInfo grain;
};

/* Stands in for link/dialer.c, below the real route. */
struct dialer {
    struct dialer_config config;
    bool is_up;
    struct liveness liveness;
    uint64_t moved_at; /* when the link last moved, or had nothing to do */
};

/* A program that reads whole grains in a loop. */
struct player {
    enum {
        PLAYER_MXLSRC,
        PLAYER_FFMPEG
    } habit;
    bool is_on_sdk;
    uint64_t index;
};

/* A program whose begin, copy and validate are steps of their own. */
struct consumer {
    weft_flow_view view;
    size_t words, copied; /* `words` is 0 between reads */
    uint32_t copy[WORLD_WORDS_MAX];
};

struct hop {
    /* The sending program: how far it has got, and what it has transferred since the last calm. */
    struct host *from;
    struct target_route *route;
    uint64_t sent_index;
    uint16_t sent_slices;
    uint64_t transfers[1024 * WORLD_PARTS];
    size_t transfer_count, transfers_matched;
    uint64_t progress, progress_at;

    struct dialer dialer;
    struct script link;
    enum liveness_channel channel;
    bool is_cut;               /* the channel and the replies; pings still cross */
    bool ping_sent, pong_sent; /* and not yet read */
    bool hides_epochs;         /* as an initiator of version 1 does */
    uint64_t hidden_epoch;

    /* The receiving program: what it has read, and is yet to commit. */
    struct host to;
    weft_link_status status;
    struct inbox inbox;
    struct receiver receiver;
    bool commits_late, commits_blindly;
    struct arrival put_off[16];
    size_t put_off_count;
    bool has_open; /* the first of those */
    mxlGrainInfo grain;

    struct player players[4];
    struct consumer consumer;
};

/* The documented limits that a run has met. Each lasts until the rings have been refilled. */
enum excuse {
    EXCUSE_OLD_MEDIA = 1,   /* a writer on the SDK has left another take's grain in its ring */
    EXCUSE_UNSEEN_STEP = 2, /* the epoch changed on a link that names none, with no rewind */
};

struct totals {
    uint64_t steps, whole, flagged, lost, rewinds, takes, validated, refused, pictures, excused;
};

struct world {
    uint64_t seed, step, now, random;
    struct format format;
    uint16_t total; /* slices */
    uint16_t takes;
    struct source sources[WORLD_SOURCES];
    struct hop hops[WORLD_HOPS_MAX];
    size_t hop_count;

    unsigned excuses;
    bool has_hidden_epochs;
    struct {
        uint64_t epoch;
        uint16_t take;
    } epochs[256]; /* a hash table that forgets */
};

extern struct world world;
extern struct totals totals;

/* SplitMix64. */
static inline uint64_t below(uint64_t limit)
{
    uint64_t bits = world.random += 0x9e3779b97f4a7c15u;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return (bits >> 32) * limit >> 32;
}

static inline bool one_in(uint64_t odds)
{
    return below(odds) == 0;
}

static inline bool is_audio(void)
{
    return world.format.kind == AUDIO;
}

/* A boundary between two parts of a grain, up to `most`. */
static inline uint16_t any_slice(uint16_t most)
{
    const unsigned part = world.total / WORLD_PARTS;

    return (uint16_t)(below(most / part + 1) * part);
}

/* Writers flag no other grains INVALID. */
static inline bool may_be_flagged(uint64_t index)
{
    return index % 29 == 0;
}

/* ---- media.c. Each 32-bit word names its take, and depends on its index and place. ---- */

enum {
    MEDIA_WRONG = -1, /* some word is not of this index and place */
    MEDIA_MIXED = -2, /* the words are right, but of several takes */
};

void media_fill_slices(uint8_t *payload, uint64_t index, uint16_t take, uint16_t start,
                       uint16_t end);
void media_fill_samples(const struct host *host, uint64_t first, uint64_t end, uint16_t take);

/* These return the take, or one of the above. Samples are laid out as samples_gather() does. */
int media_take_of_slices(const void *payload, uint64_t index, uint16_t end);
int media_take_of_samples(const uint32_t *block, uint64_t first, size_t count);
bool media_is_right_or_silent(const uint32_t *block, uint64_t first, size_t count);

/* ---- host.c ---- */

/* Each role has domains of its own. The history is a multiple of 20 ms. */
void host_open(struct host *host, size_t role, unsigned history_ms);
void host_close(struct host *host);

/* ---- source.c ---- */

void source_start(struct source *source);
void source_act(struct source *source);
/* Commits a new, good grain, or an eighth of a ring of samples. */
void source_write_live(struct source *source);

/* ---- hop.c ---- */

void hop_start_initiator(struct hop *hop);
void hop_start_target(struct hop *hop);
void hop_connect(struct hop *hop);
void hop_transfer(struct hop *hop, struct transfer transfer);
void hop_act_sender(struct hop *hop);
void hop_act_initiator(struct hop *hop);
void hop_act_network(struct hop *hop);
void hop_act_fault(struct hop *hop);
/* Ends the hop's faults, and runs it until nothing moves. */
void hop_settle(struct hop *hop);

/* ---- dialer.c ---- */

void dialer_drop(struct dialer *dialer);

/* ---- mirror.c ---- */

void mirror_act(struct hop *hop);
/* Commits all that was put off, and then the next arrival if there is one. */
void mirror_keep_up(struct hop *hop);

/* ---- readers.c ---- */

void readers_start(struct hop *hop);
void readers_act(struct hop *hop);
/* Lets each player read on, and returns whether all have got the grain at the head. */
bool readers_catch_up(struct hop *hop);

/* ---- oracle.c. A breach prints the seed and ends the test. ---- */

_Noreturn void oracle_breach(const char *what);
/* `take` is what media.c found in media that a reader was given as good. `epoch` may be 0. */
void oracle_check_take(int take, uint64_t epoch);
void oracle_check_media(const struct host *mirror);
void oracle_check_arrival(struct hop *hop, uint64_t index);
void oracle_check_health(struct hop *hop);
void oracle_check_timeout(const struct hop *hop, enum liveness_state end);
void oracle_check_live(const struct host *mirror, const struct source *source);
void oracle_end_excuses(void);
