/*
 * One attempt to set up a link, at the dialling end. It starts with a connected control socket and
 * runs the handshake. It ends with a link that has passed its trial transfers, or with the reason
 * why there is none. session.h is its counterpart at the listening end.
 */
#pragma once

#include "link/dialer.h"
#include "link/handshake.h"
#include "link/outbound.h"

/* The steps of the handshake, in order. */
enum attempt_state {
    ATTEMPT_HELLO_SENT,    /* waiting for CHALLENGE */
    ATTEMPT_OFFER_SENT,    /* waiting for ACCEPT */
    ATTEMPT_JOINING,       /* the channel is connecting, and the keys are coming */
    ATTEMPT_TRIAL_SENT,    /* waiting for the result of the trial message */
    ATTEMPT_TRIAL_WRITING, /* waiting for the trial write to complete */
    ATTEMPT_TRIAL_WRITTEN, /* waiting for the result of the trial write */
    ATTEMPT_READY,
};

enum attempt_result {
    ATTEMPT_OK,
    ATTEMPT_BROKEN,      /* the cause may pass, so try the same path again */
    ATTEMPT_REFUSED,     /* see `refusal` */
    ATTEMPT_PATH_FAILED, /* this provider, back end or remote write does not work */
    ATTEMPT_STALLED,     /* nothing crossed a byte stream, perhaps because of packet loss */
};

/*
 * Where the next attempt starts. A failed path moves it one place along this order: the provider's
 * back ends as backend.c lists them; then the last of those without remote write, if it was the
 * write that failed; then the next provider.
 */
struct attempt_plan {
    uint64_t dialer_id;
    uint32_t candidate, candidate_count; /* an index into the listener's providers */
    uint32_t excluded;                   /* the offer flags that have failed on that provider */
    char notes[LINK_TEXT_MAX];           /* what did not work, for the link's status */
};

struct link_attempt {
    const struct dialer_config *config;
    struct attempt_plan *plan;
    enum attempt_state state;
    enum link_refusal refusal;
    struct control control;
    int spare; /* the second connection of a call, until it is used or not needed; or -1 */
    struct outbound out;
    uint16_t version;
    struct nonces nonces;
    uint8_t key[TLS_KEY_SIZE];
    uint32_t offered; /* flags */
    struct channel_setup setup;
    struct link_params params;
    uint32_t keys_due;
    bool has_keys;
};

/*
 * Takes over `fd`. If that is of a call, it also takes over `spare`, which is otherwise -1. Here
 * and below, any result but ATTEMPT_OK sets the last error.
 */
enum attempt_result attempt_begin(struct link_attempt *attempt, const struct dialer_config *config,
                                  struct attempt_plan *plan, int fd, int spare);
enum attempt_result attempt_on_frame(struct link_attempt *attempt, unsigned type,
                                     struct wire_in *body);
void attempt_step(struct link_attempt *attempt);
void attempt_close(struct link_attempt *attempt);

/* Whether a failure of this attempt's path would leave nothing else to try. */
bool attempt_is_last_resort(const struct link_attempt *attempt);

/* Moves the plan on to the next path, and logs `reason`. Returns false if there is none left. */
bool attempt_fall_back(struct link_attempt *attempt, const char *reason);
