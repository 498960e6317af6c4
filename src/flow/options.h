/* The options of a writer and of a domain. */
#pragma once

#include "flow/ring.h"

/* 0 where an option was not given. */
struct writer_options {
    uint32_t commit_batch;
    uint32_t sync_batch;
    bool keep_files;
    bool is_placeholder; /* private: see placeholder.h */
};

/* `text` may be NULL or empty. */
bool options_parse_writer(const char *text, struct writer_options *options);

/* Sets the length of a new ring from the history that the domain's options.json asks for. */
bool options_size_ring(const char *domain, struct weft_ring_shape *shape);
