/* What the two files of the preloaded probe share. None of it may be seen by the program. */
#pragma once

#pragma GCC visibility push(hidden)

/* Prints the two words, and ends the process. */
_Noreturn void probe_die(const char *what, const char *detail);

/* transports.c: writes a PROBE_OPENED line for each provider or transport that is open now. */
void transports_report(int fd);

#pragma GCC visibility pop
