/* Starts, kills and measures a bed's processes. */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "beds/bed/bed.h"

static void *run_sound(void *context)
{
    const struct process *process = context;

    process->role(process, SOUND);
    return NULL;
}

static _Noreturn void live(struct process *process, pid_t parent)
{
    pthread_t sound;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(1);
    if (process->network && setns(open(process->network, O_RDONLY), CLONE_NEWNET) != 0)
        bed_fail("cannot enter %s: %m", process->network);
    if (pthread_create(&sound, NULL, run_sound, process) != 0)
        bed_fail("cannot start a thread");
    process->role(process, VIDEO);
    pthread_join(sound, NULL);
    exit(0);
}

void process_start(struct process *process)
{
    const pid_t parent = getpid(), child = fork();

    if (child < 0)
        bed_fail("fork: %m");
    if (child == 0)
        live(process, parent);
    process->pid = child;
}

void process_kill(struct process *process)
{
    int status;

    kill(process->pid, SIGKILL);
    if (waitpid(process->pid, &status, 0) < 0 || status != SIGKILL)
        bed_fail("%s %d had died by itself", process->name, process->number);
}

void process_await_end(const struct process *process)
{
    int status = 0;

    if (waitpid(process->pid, &status, 0) < 0 || status != 0)
        bed_fail("%s %d ended with status %#x", process->name, process->number, status);
}

void process_measure(const struct process *process, json_int_t *resident_kib,
                     json_int_t *descriptors)
{
    char path[64], line[128], *rest;

    snprintf(path, sizeof path, "/proc/%d/statm", process->pid);
    FILE *pages = fopen(path, "re");
    snprintf(path, sizeof path, "/proc/%d/fd", process->pid);
    DIR *folder = opendir(path);
    if (!pages || !folder || !fgets(line, sizeof line, pages) || strtoll(line, &rest, 10) == 0)
        bed_fail("cannot measure %s %d", process->name, process->number);

    *resident_kib = strtoll(rest, NULL, 10) * getpagesize() / 1024;
    *descriptors = 0;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        *descriptors += entry->d_name[0] != '.';
    fclose(pages);
    closedir(folder);
}

void pass_time(uint64_t ns)
{
    int status;

    mxlSleepForNs(ns);
    const pid_t dead = waitpid(-1, &status, WNOHANG);
    if (dead > 0)
        bed_fail("process %d died with status %#x", dead, status);
}
