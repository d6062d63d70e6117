// A stop halts every thread and is reported; continuing resumes blocked calls as if nothing had happened.
#include "check.h"

static atomic_long *progress;
static int ends[2];

static void *spin(void *argument) { for (;;) ++*progress; return NULL; }

static void stop(pid_t child, int number) {
    int status;
    OK(kill(child, number));
    EQ(waitpid(child, &status, WUNTRACED), child);
    CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == number);
    EQ(waitpid(child, &status, WUNTRACED | WNOHANG), 0);
}

// The parent hears of a child's latest change, however soon that follows its being continued.
static void keeps_changes_in_order(void) {
    for (int round = 0; round < 50; round++) {
        int status;
        pid_t child = CHILD(raise(SIGSTOP); raise(SIGSTOP));
        for (int stop = 0; stop < 2; stop++) {
            EQ(waitpid(child, &status, WUNTRACED), child);
            CHECK(WIFSTOPPED(status));
            OK(kill(child, SIGCONT));
        }
        EQ(end_of(child), 0);
    }
}

int main(void) {
    keeps_changes_in_order();
    progress = map_shared(PAGE);
    OK(pipe(ends));
    // In a group of its own under a live parent, so that the group is not orphaned and SIGTSTP works.
    pid_t child = CHILD(OK(setpgid(0, 0)); signal(SIGTSTP, SIG_DFL); start(spin, NULL); GET(ends[0], "go"));
    UNTIL(*progress);
    for (int i = 0; i < 2; i++) {
        stop(child, i ? SIGTSTP : SIGSTOP);
        long reached = *progress;
        sleep_ms(10);
        EQ(*progress, reached);
        int status;
        OK(kill(child, SIGCONT));
        EQ(waitpid(child, &status, WCONTINUED), child);
        CHECK(WIFCONTINUED(status));
        UNTIL(*progress > reached);
    }
    PUT(ends[1], "go");
    EQ(end_of(child), 0);

    child = CHILD(long before = now(); OK(nanosleep(&(struct timespec){0, 30 * MS}, NULL));
                  CHECK(now() - before >= 30 * MS); GET(ends[0], "go"));
    sleep_ms(3);
    stop(child, SIGSTOP);
    OK(kill(child, SIGCONT));
    PUT(ends[1], "go");
    EQ(end_of(child), 0);

    mask(SIG_BLOCK, SIGCHLD);
    sigset_t wanted = set_of(SIGCHLD);
    siginfo_t info;
    child = CHILD(raise(SIGSTOP); FAIL("a stopped process ran"));
    EQ(sigwaitinfo(&wanted, &info), SIGCHLD);
    CHECK(info.si_pid == child && info.si_code == CLD_STOPPED && info.si_status == SIGSTOP);
    OK(kill(child, SIGKILL));
    EQ(end_of(child), -SIGKILL);

    // SIGCONT and the stop signals cancel each other while pending.
    mask(SIG_BLOCK, SIGCONT), mask(SIG_BLOCK, SIGTSTP);
    raise(SIGTSTP), raise(SIGCONT);
    CHECK(is_pending(SIGCONT) && !is_pending(SIGTSTP));
    raise(SIGTSTP);
    CHECK(!is_pending(SIGCONT) && is_pending(SIGTSTP));
}
