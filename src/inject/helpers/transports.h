/* The part of the preloaded probe that sees which providers and transports an MPI opens. */
#pragma once

/* Writes a PROBE_OPENED line for each that is open now. */
__attribute__((visibility("hidden"))) void transports_report(int fd);
