#include "signals.h"

#include <stddef.h>
#include <sys/signalfd.h>

static sigset_t stop_signals(void)
{
    struct sigaction hangup;
    sigset_t stops;

    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&stops, SIGHUP);
    return stops;
}

int signals_open_stops(void)
{
    sigset_t stops = stop_signals();

    return signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_catch(bool with_suspension, sigset_t *original_mask)
{
    sigset_t caught, blocked = stop_signals();

    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGUSR1);
    if (with_suspension)
        sigaddset(&caught, SIGTSTP);
    sigorset(&blocked, &blocked, &caught);
    sigaddset(&blocked, SIGPIPE); /* a failed write is an error, and not our end */
    sigaddset(&blocked, SIGXFSZ);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, the command's exit code is thrown away */
    sigprocmask(SIG_BLOCK, &blocked, original_mask);
    return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

void signals_suspend(void)
{
    sigset_t stop;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    raise(SIGTSTP);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}
