// A program that asks for an executable stack gets one in every thread.
// also: static
// flags: -Wl,-z,execstack
#include "check.h"

static void *run_from_stack(void *argument) {
    volatile unsigned char code[] = {0xb8, 42, 0, 0, 0, 0xc3}; // mov $42, %eax; ret
    int (*volatile function)(void) = (void *)code;
    EQ(function(), 42);
    return NULL;
}

int main(void) {
    run_from_stack(NULL);
    join(start(run_from_stack, NULL));
}
