// Sessions and process groups follow POSIX's rules, and signals and waits can address a group.
#include "check.h"

static void lead_session(void) {
    pid_t self = getpid();
    EQ(setsid(), self);
    CHECK(getsid(0) == self && getpgrp() == self);
    FAILS(setsid(), EPERM);
    FAILS(open("/dev/tty", O_RDWR), ENXIO);

    pid_t first = CHILD(pause()), second = CHILD(pause()), outsider = CHILD(pause());
    CHECK(getsid(first) == self && getpgid(first) == self);
    FAILS(setpgid(second, first), EPERM);
    OK(setpgid(first, 0));
    OK(setpgid(second, first));
    EQ(getpgid(second), first);
    FAILS(setpgid(first, -1), EINVAL);
    OK(kill(-first, SIGTERM));
    for (int i = 0, status; i < 2; i++) {
        pid_t ended = OK(waitpid(-first, &status, 0));
        CHECK((ended == first || ended == second) && status == SIGTERM);
    }
    FAILS(waitpid(-first, NULL, 0), ECHILD);
    FAILS(kill(-first, 0), ESRCH);
    FAILS(getpgid(first), ESRCH);

    mask(SIG_BLOCK, SIGUSR1);
    OK(kill(0, SIGUSR1));
    CHECK(is_pending(SIGUSR1));
    int status;
    EQ(waitpid(0, &status, 0), outsider);
    EQ(status, SIGUSR1);

    pid_t leaver = CHILD(OK(setsid()); pause());
    UNTIL(getsid(leaver) == leaver);
    FAILS(setpgid(leaver, self), EPERM);
    OK(kill(leaver, SIGKILL));
    EQ(end_of(leaver), -SIGKILL);

    // This group is orphaned, so it cannot be stopped from a terminal.
    raise(SIGTSTP);

    // A group that is orphaned with a stopped member is hung up and continued.
    int ends[2];
    OK(pipe(ends));
    mask(SIG_BLOCK, SIGHUP);
    CHILD_PASSES(OK(setpgid(0, 0));
                 pid_t stopped = CHILD(raise(SIGSTOP); CHECK(is_pending(SIGHUP)); PUT(ends[1], "hung up"));
                 EQ(waitpid(stopped, NULL, WUNTRACED), stopped));
    close(ends[1]);
    GET(ends[0], "hung up");
}

int main(void) { CHILD_PASSES(lead_session()); }
