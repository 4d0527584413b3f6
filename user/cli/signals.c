#include "signals.h"

#include <stddef.h>
#include <sys/signalfd.h>

int signals_catch(bool with_suspension, sigset_t *original_mask)
{
    struct sigaction hangup;
    sigset_t caught, blocked;

    sigemptyset(&caught);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGUSR1);
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&caught, SIGHUP);
    if (with_suspension)
        sigaddset(&caught, SIGTSTP);
    blocked = caught;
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
