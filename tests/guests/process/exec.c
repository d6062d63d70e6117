// exec keeps the id, the mask, ignored and pending signals, timers and most descriptors. It drops handlers, memory and
// the other threads, even when a thread that is not the first calls it.
// also: static musl no-pie
#include "check.h"

enum { KEPT = 40, CLOSED = 41 };
#define OLD_MAPPING ((void *)0x200000000000)

static char *self;

static int after_exec(char **arguments) {
    EQ(getpid(), atoi(arguments[1]));
    EQ(tid(), getpid());
    STREQ(arguments[2], "");
    EQ(strlen(arguments[3]), 100000);
    CHECK(!arguments[4] && !environ[1]);
    STREQ(environ[0], "ONLY=this");
    GET(KEPT, "text");
    FAILS(close(CLOSED), EBADF);
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL && signal(SIGUSR2, SIG_DFL) == SIG_IGN);
    CHECK(is_blocked(SIGHUP) && is_pending(SIGHUP) && alarm(0) > 50);
    stack_t stack;
    OK(sigaltstack(NULL, &stack));
    EQ(stack.ss_flags, SS_DISABLE);
    FAILS(mprotect(OLD_MAPPING, PAGE, RW), ENOMEM);
    EQ(__builtin_ia32_stmxcsr(), 0x1f80);
    return 9;
}

static void *exec_self(void *by_descriptor) {
    int file = OK(open("file", O_RDONLY));
    OK(dup2(file, KEPT)), OK(dup3(file, CLOSED, O_CLOEXEC));
    handle(SIGUSR1, do_nothing, 0);
    signal(SIGUSR2, SIG_IGN);
    OK(kill(getpid(), SIGHUP));
    alarm(100);
    OK(sigaltstack(&(stack_t){map(MIB), 0, MIB}, NULL));
    OK(mmap(OLD_MAPPING, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
    __builtin_ia32_ldmxcsr(0x7f80);
    char *arguments[] = {"again", TEXT("%d", getpid()), "", TEXT("%100000d", 1), NULL}, *variables[] = {"ONLY=this", NULL};
    if (by_descriptor) OK(fexecve(OK(open(self, O_RDONLY | O_CLOEXEC)), arguments, variables));
    OK(execve(self, arguments, variables));
    return NULL;
}

static void *spin(void *argument) { for (;;) {} return NULL; }

int main(int count, char **arguments) {
    if (count > 1) return after_exec(arguments);
    self = arguments[0];
    create("file", "text", 0600);
    mask(SIG_BLOCK, SIGHUP);
    EQ(end_of(CHILD(exec_self(NULL))), 9);
    EQ(end_of(CHILD(exec_self(self))), 9);
    EQ(end_of(CHILD(start(spin, NULL); exec_self(NULL))), 9);
    EQ(end_of(CHILD(start(spin, NULL); join(start(exec_self, NULL)))), 9);
    self = "/proc/self/exe";
    EQ(end_of(CHILD(exec_self(NULL))), 9);
}
