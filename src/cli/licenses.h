/* The terms of the portable build, which travels without the files that would hold them. */
#pragma once

/* Weft's licence, and those of the libraries that are linked in. */
const char *licenses_text(void);
