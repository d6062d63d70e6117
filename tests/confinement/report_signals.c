// A parent and a child that print each signal that they receive. SIGUSR2 ends them, and SIGTSTP stops them.

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    sigset_t watched;
    sigfillset(&watched);
    sigdelset(&watched, SIGTSTP);
    sigdelset(&watched, SIGCHLD);
    sigprocmask(SIG_SETMASK, &watched, NULL);
    pid_t child = fork();
    if (child) dprintf(1, "ready\n");
    for (int signal; (signal = sigwaitinfo(&watched, NULL)) != SIGUSR2;) {
        if (signal > 0) dprintf(1, "%s %d\n", child ? "parent" : "child", signal);
    }
    if (child) {
        kill(child, SIGUSR2);
        wait(NULL);
    }
}
