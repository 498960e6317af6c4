/* The dialling end's handshake: from a connected line to a proven link, or a verdict. */
#ifndef WEFT_LINK_ATTEMPT_H
#define WEFT_LINK_ATTEMPT_H

#include "link/dialer.h"
#include "link/handshake.h"
#include "link/outbound.h"

/* In order. */
enum attempt_state {
    ATTEMPT_HELLO_SENT,    /* HELLO sent */
    ATTEMPT_OFFER_SENT,    /* OFFER sent */
    ATTEMPT_JOINING,       /* the channel is connecting, and the keys are coming */
    ATTEMPT_TRIAL_SENT,    /* a message is on trial */
    ATTEMPT_TRIAL_WRITING, /* a write is on trial */
    ATTEMPT_TRIAL_WRITTEN, /* and the peer is asked whether it is there */
    ATTEMPT_READY,
};

enum attempt_result {
    ATTEMPT_OK,
    ATTEMPT_BROKEN,      /* by something that may pass */
    ATTEMPT_REFUSED,     /* see `refusal` */
    ATTEMPT_PATH_FAILED, /* the provider, or what it was being tried for, does not work */
    ATTEMPT_STALLED,     /* the same, unless packets were lost */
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
    struct outbound out;
    struct nonces nonces;
    uint32_t offered; /* flags */
    struct channel_setup setup;
    struct link_params params;
    uint32_t keys_due;
    bool has_keys;
};

/* Takes over `fd`. Results other than GOES_ON set the last error. */
enum attempt_result attempt_begin(struct link_attempt *attempt, const struct dialer_config *config,
                                  struct attempt_plan *plan, int fd);
enum attempt_result attempt_on_frame(struct link_attempt *attempt, unsigned type,
                                     struct wire_in *body);
void attempt_step(struct link_attempt *attempt);
void attempt_close(struct link_attempt *attempt);

/* Whether a failure of this attempt's path would leave nothing else to try. */
bool attempt_is_last_resort(const struct link_attempt *attempt);

/* Moves the plan on to the next path, and logs `reason`. Returns false if there is none left. */
bool attempt_fall_back(struct link_attempt *attempt, const char *reason);

#endif
