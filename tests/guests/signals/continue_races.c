// SIGCONT right after a stop or a fatal signal neither gets lost nor hides the child's end.
#include "check.h"

static void spin_us(long us) { for (long end = now() + us * 1000; now() < end;) {} }

int main(void) {
    for (int round = 0; round < 100; round++) {
        int fatal = round % 2 ? SIGKILL : SIGTERM;
        pid_t child = CHILD(for (;;) pause());
        OK(kill(child, SIGSTOP));
        EQ(waitpid(child, NULL, WUNTRACED), child);
        OK(kill(child, fatal));
        spin_us(round * 5);
        OK(kill(child, SIGCONT));
        EQ(end_of(child), -fatal);
    }
    int requests[2], replies[2];
    OK(pipe(requests)), OK(pipe(replies));
    pid_t child = CHILD(for (;;) { GET(requests[0], "q"); PUT(replies[1], "r"); });
    for (int round = 0; round < 2000; round++) {
        OK(kill(child, SIGSTOP));
        spin_us(round % 4);
        OK(kill(child, SIGCONT));
        PUT(requests[1], "q");
        GET(replies[0], "r");
    }
    OK(kill(child, SIGKILL));
    EQ(end_of(child), -SIGKILL);
}
