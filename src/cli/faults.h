/* Keeps a flow's file that is cut short from killing a command with SIGBUS. */
#pragma once

/*
 * Call this before any flow is opened. Every call on such a flow then fails, with a message that
 * names it. Any other SIGBUS still ends the process.
 */
void cli_contain_faults(void);
