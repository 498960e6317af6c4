#include "cli/faults.h"

#include <signal.h>

#include "base/guard.h"

static struct sigaction before;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_code == BUS_ADRERR && weft_guard_contain(info->si_addr))
        return;
    sigaction(number, &before, NULL);
    raise(number);
}

void cli_contain_faults(void)
{
    const struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};

    weft_guard_enable();
    sigaction(SIGBUS, &action, &before);
}
