// Tells whether memory can be read or written.
#pragma once
#include "check.h"

enum { ALLOWED, UNMAPPED, FORBIDDEN, PAST_END };

static sigjmp_buf after_touch;

static void on_touch_fault(int number, siginfo_t *info, void *context) {
    siglongjmp(after_touch, number == SIGBUS ? PAST_END : info->si_code == SEGV_MAPERR ? UNMAPPED : FORBIDDEN);
}

static inline int touch(volatile char *address, bool write) {
    handle(SIGSEGV, on_touch_fault, 0);
    handle(SIGBUS, on_touch_fault, 0);
    int result = sigsetjmp(after_touch, 1);
    if (!result && write) *address = *address;
    if (!result) (void)*address;
    signal(SIGSEGV, SIG_DFL);
    signal(SIGBUS, SIG_DFL);
    return result;
}

static inline int reading(void *address) { return touch(address, false); }
static inline int writing(void *address) { return touch(address, true); }
