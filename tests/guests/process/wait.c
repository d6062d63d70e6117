// Children are reported once, to the right waiter, with SIGCHLD; ignoring SIGCHLD leaves no zombie.
// also: musl
#include "check.h"
#include <sys/prctl.h>

static siginfo_t told;

static void note(int number, siginfo_t *info, void *context) { told = *info; }
static void *fork_and_end(void *argument) { return (void *)(long)CHILD(sleep_ms(2); _exit(6)); }

int main(void) {
    int status, ends[2];
    siginfo_t info;
    FAILS(wait(NULL), ECHILD);
    handle(SIGCHLD, note, SA_RESTART);
    pid_t waiting = CHILD(pause()), child = CHILD(_exit(0x1ff));
    OK(waitid(P_ALL, 0, &info, WEXITED | WNOWAIT));
    CHECK(info.si_pid == child && info.si_code == CLD_EXITED && info.si_status == 0xff && info.si_signo == SIGCHLD);
    UNTIL(told.si_pid == child);
    CHECK(told.si_code == CLD_EXITED && told.si_status == 0xff);
    OK(kill(child, 0));
    EQ(wait(&status), child);
    EQ(status, 0xff00);
    FAILS(kill(child, 0), ESRCH);
    FAILS(waitpid(child, NULL, 0), ECHILD);
    FAILS(waitpid(getpid(), NULL, 0), ECHILD);

    EQ(waitpid(-1, &status, WNOHANG), 0);
    OK(waitid(P_PID, waiting, &info, WEXITED | WNOHANG));
    EQ(info.si_pid, 0);
    FAILS(waitid(P_ALL, 0, &info, 0), EINVAL);
    FAILS(waitpid(-1, NULL, 0x1000), EINVAL);
    OK(kill(waiting, SIGTERM));
    OK(waitid(P_PID, waiting, &info, WEXITED));
    CHECK(info.si_code == CLD_KILLED && info.si_status == SIGTERM);

    EQ(end_of((long)join(start(fork_and_end, NULL))), 6);

    // An orphan lives on under another parent, and gets the signal that it asked for.
    OK(pipe(ends));
    atomic_bool *ready = map_shared(PAGE);
    mask(SIG_BLOCK, SIGUSR1);
    CHILD_PASSES(pid_t parent = getpid();
                 CHILD(OK(prctl(PR_SET_PDEATHSIG, SIGUSR1)); *ready = true;
                       UNTIL(getppid() != parent && is_pending(SIGUSR1)); PUT(ends[1], "alive"));
                 UNTIL(*ready));
    close(ends[1]);
    GET(ends[0], "alive");
    FAILS(wait(NULL), ECHILD);

    signal(SIGCHLD, SIG_IGN);
    CHILD(sleep_ms(2));
    FAILS(wait(NULL), ECHILD);
    handle(SIGCHLD, note, SA_NOCLDWAIT | SA_RESTART);
    CHILD(sleep_ms(2));
    FAILS(wait(NULL), ECHILD);
}
