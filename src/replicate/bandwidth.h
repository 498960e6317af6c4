/*
 * The bandwidth that the pullers of this process have booked, and its limit. A flow's rate follows
 * from its format. Only the main thread may use these.
 */
#pragma once

#include <stdbool.h>

struct replica;

/* In bits a second; 0 is no limit. Flows that are booked already stay, even past it. */
void bandwidth_set_limit(double limit);
double bandwidth_limit(void);
double bandwidth_used(void);

/* Books a replica's link. If that would pass the limit, it sets the replica's local error. */
bool bandwidth_book(struct replica *replica);
void bandwidth_unbook(struct replica *replica);
