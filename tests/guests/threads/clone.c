// clone gives a thread the stack, the thread pointer and the id words that were asked for.
#include "check.h"
#include <asm/prctl.h>
#include <linux/futex.h>

#define THREAD (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)

static char stack[16 * PAGE] __attribute__((aligned(16)));
static long block[64] = {0x1234};
static volatile pid_t in_parent, in_child = -1, seen_id, own_id;
static volatile long seen_word, seen_base;
static volatile uintptr_t seen_frame;

// It has no thread-local data of the C library's, so nothing here may set errno.
static int thread(void *argument) {
    __asm__ volatile("mov %%fs:0, %0" : "=r"(seen_word));
    syscall(SYS_arch_prctl, ARCH_GET_FS, &seen_base);
    seen_frame = (uintptr_t)__builtin_frame_address(0);
    seen_id = in_child;
    own_id = tid();
    return 0;
}

static int process(void *argument) { return seen_word = (long)argument; }

int main(void) {
    tid();
    int flags = THREAD | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
    pid_t id = OK(clone(thread, stack + sizeof stack, flags, NULL, &in_parent, block, &in_child));
    for (pid_t word; (word = in_child);) syscall(SYS_futex, &in_child, FUTEX_WAIT, word, NULL);
    EQ(in_parent, id);
    EQ(seen_id, id);
    EQ(own_id, id);
    EQ(seen_word, 0x1234);
    EQ(seen_base, block);
    CHECK(seen_frame - (uintptr_t)stack < sizeof stack);

    EQ(end_of(OK(clone(process, stack + sizeof stack, SIGCHLD, (void *)8))), 8);
    EQ(seen_word, 0x1234);
    EQ(end_of(OK(clone(process, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, (void *)9))), 9);
    EQ(seen_word, 9);

    FAILS(clone(process, stack + sizeof stack, CLONE_VM | CLONE_THREAD, NULL), EINVAL);
    FAILS(clone(process, stack + sizeof stack, CLONE_SIGHAND, NULL), EINVAL);
}
