/*
 * Keeps libmxl from holding up a program that looks after many flows on one thread.
 *
 * Two things can take long: waiting for a lock that another process keeps, and giving the memory of
 * a large flow back to the kernel. A program that has called weft_prompt_begin() waits only briefly
 * for the first, and leaves the second to a thread that runs while there is such work. Making a
 * flow takes long too, so the program does that on threads of its own, which it can cancel.
 *
 * The weft_ calls are private exports. The program must not fork and go on using libmxl.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <mxl/flow.h>
#include <mxl/mxl.h>

/* From now on, the calling thread spends at most 50 ms of any second on waiting for locks. */
void weft_prompt_begin(void);

/* Undoes that, and waits until all memory has been given back. */
void weft_prompt_end(void);

/* Once `*flag` is true, this thread's mxlCreateFlowWriter() fails soon, and leaves no files. */
void weft_prompt_cancel_on(const atomic_bool *flag);

/* Removes the half-made and half-removed flows that dead processes on Weft left in the domain. */
void weft_collect_drafts(mxlInstance instance);

/*
 * From now on a read that succeeds renews lastReadTime, and looks whether the flow has been made
 * anew, only twice a second. Those two system calls cost more than it does to send a small grain.
 */
void weft_flow_coarsen(mxlFlowReader reader);

/* ---- Within libmxl ---- */

/* If it returns true, it has set errno and a last error. */
bool prompt_is_cancelled(void);

/* Sleeps between two tries of something. Returns false, at once, if the thread must give up. */
bool prompt_pause(uint64_t ns);

/* Runs `free_memory(argument)`: in the background for a prompt program, and otherwise now. */
void prompt_dispose(void (*free_memory)(void *), void *argument);

/*
 * Books `needed` of a domain's `available` bytes, until prompt_unbook(). Returns false if it is
 * better to ask again: memory is about to be given back, or flows that other threads are making
 * leave too little. Two that each took half of what they need would both fail.
 */
bool prompt_book(uint64_t needed, uint64_t available);
void prompt_unbook(void);
