// Pinning really moves a thread: the processor itself is asked where it is. Threads and children inherit the mask.
// also: musl
#include "check.h"
#include <cpuid.h>

static atomic_int spinner_id, spinner_cpu = -1;
static atomic_bool done;

// Linux keeps each CPU's number in the low bits of the register that RDTSCP reads.
static int real_cpu(void) {
    unsigned low, high, number;
    __asm__ volatile("rdtscp" : "=a"(low), "=d"(high), "=c"(number));
    return number & 0xfff;
}

static void *expect_only(void *cpu) {
    cpu_set_t set;
    OK(sched_getaffinity(0, sizeof set, &set));
    CHECK(CPU_COUNT(&set) == 1 && CPU_ISSET((long)cpu, &set));
    unsigned number, node;
    OK(syscall(SYS_getcpu, &number, &node, NULL));
    EQ(number, cpu);
    EQ(sched_getcpu(), cpu);
    EQ(real_cpu(), cpu);
    return NULL;
}

static void *spin(void *argument) {
    spinner_id = tid();
    while (!done) spinner_cpu = real_cpu();
    return NULL;
}

int main(void) {
    unsigned a, b, c, d;
    if (!__get_cpuid(0x80000001, &a, &b, &c, &d) || !(d >> 27 & 1)) cannot_run("the processor has no RDTSCP");
    cpu_set_t allowed, set;
    OK(sched_getaffinity(0, sizeof allowed, &allowed));
    pthread_t spinner = start(spin, NULL);
    UNTIL(spinner_id);

    for (long cpu = 0, tried = 0; cpu < CPU_SETSIZE && tried < 4; cpu++) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        tried++;
        pin_to(cpu);
        expect_only((void *)cpu);
        join(start(expect_only, (void *)cpu));
        CHILD_PASSES(expect_only((void *)cpu));
        OK(sched_getaffinity(0, sizeof set, &set));
        OK(sched_setaffinity(spinner_id, sizeof set, &set));
        UNTIL(spinner_cpu == cpu);
    }
    done = true;
    join(spinner);

    CPU_ZERO(&set);
    FAILS(sched_setaffinity(0, sizeof set, &set), EINVAL);
    FAILS(sched_getaffinity(0x3ffffff0, sizeof set, &set), ESRCH);
    FAILS(syscall(SYS_sched_getaffinity, 0, 3, &set), EINVAL);
    EQ(OK(syscall(SYS_sched_getaffinity, 0, sizeof set, &set)) % sizeof(long), 0);
    OK(sched_setaffinity(0, sizeof allowed, &allowed));
    OK(sched_getaffinity(0, sizeof set, &set));
    CHECK(CPU_EQUAL(&set, &allowed));
}
