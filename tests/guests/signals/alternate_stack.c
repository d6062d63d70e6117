// Handlers run on the alternate stack when asked to, a stack overflow included, and a frame fits AT_MINSIGSTKSZ.
// also: static musl
#include "check.h"
#include <sys/auxv.h>

enum { SIZE = 64 * 1024, AUTODISARM = 1 << 31 };

static char *stack;
static volatile uintptr_t frame, inner_frame;
static volatile int flags_inside;
static sigjmp_buf escape;

static bool is_on_stack(uintptr_t address) { return address - (uintptr_t)stack < SIZE; }
static void mark(int number, siginfo_t *info, void *context) { inner_frame = (uintptr_t)__builtin_frame_address(0); }

static void look(int number, siginfo_t *info, void *context) {
    frame = (uintptr_t)__builtin_frame_address(0);
    EQ(((ucontext_t *)context)->uc_stack.ss_sp, stack);
    stack_t current;
    OK(sigaltstack(NULL, &current));
    flags_inside = current.ss_flags;
    if (flags_inside == SS_ONSTACK) FAILS(sigaltstack(&(stack_t){stack, 0, SIZE}, NULL), EPERM);
    raise(SIGUSR2);
}

static void leave(int number, siginfo_t *info, void *context) { siglongjmp(escape, 1); }

static long recurse(volatile char *above) {
    volatile char here[1024];
    here[0] = *above;
    return here[0] ? 0 : recurse(here) + here[0];
}

static void *overflow(void *argument) {
    OK(sigaltstack(&(stack_t){map(SIZE), 0, SIZE}, NULL));
    if (!sigsetjmp(escape, 1)) FAIL("the stack has no end: %ld", recurse(""));
    return NULL;
}

static void *starts_without(void *argument) {
    stack_t current;
    OK(sigaltstack(NULL, &current));
    EQ(current.ss_flags, SS_DISABLE);
    return NULL;
}

int main(void) {
    stack = map(SIZE);
    FAILS(syscall(SYS_sigaltstack, &(stack_t){stack, 0, 100}, NULL), ENOMEM);
    FAILS(sigaltstack(&(stack_t){stack, 64, SIZE}, NULL), EINVAL);
    OK(sigaltstack(&(stack_t){stack, 0, SIZE}, NULL));
    join(start(starts_without, NULL));

    handle(SIGUSR2, mark, SA_ONSTACK);
    raise(SIGUSR2);
    CHECK(is_on_stack(inner_frame) && inner_frame % 16 == 0);
    unsigned long promised = getauxval(AT_MINSIGSTKSZ);
    if (promised) CHECK((uintptr_t)stack + SIZE - inner_frame <= promised + sizeof(long));

    handle(SIGUSR1, look, 0);
    raise(SIGUSR1);
    CHECK(!is_on_stack(frame) && flags_inside == 0);
    handle(SIGUSR1, look, SA_ONSTACK);
    raise(SIGUSR1);
    CHECK(is_on_stack(frame) && flags_inside == SS_ONSTACK && is_on_stack(inner_frame) && inner_frame < frame);

    OK(sigaltstack(&(stack_t){stack, AUTODISARM, SIZE}, NULL));
    for (int i = 0; i < 2; i++) {
        raise(SIGUSR1);
        CHECK(is_on_stack(frame) && flags_inside == SS_DISABLE);
    }
    OK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL));
    raise(SIGUSR2);
    CHECK(!is_on_stack(inner_frame));

    handle(SIGSEGV, leave, SA_ONSTACK);
    join(start(overflow, NULL));
    struct rlimit limit;
    OK(getrlimit(RLIMIT_STACK, &limit));
    if (limit.rlim_cur <= 64 * MIB) overflow(NULL);
}
