// NUMA policies are kept for each thread and each range, and pages land on the node that was named.
#include "check.h"
#include <linux/mempolicy.h>

static unsigned long nodes[16];

static int policy(void *address, int flags) {
    int mode;
    OK(syscall(SYS_get_mempolicy, &mode, flags & MPOL_F_NODE ? NULL : nodes, 1024, address, flags));
    return mode;
}

static void *inherit_and_change(void *argument) {
    EQ(policy(NULL, 0), MPOL_INTERLEAVE);
    return (void *)OK(syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0));
}

int main(void) {
    if (syscall(SYS_get_mempolicy, NULL, nodes, 1024, NULL, MPOL_F_MEMS_ALLOWED)) cannot_run("NUMA policies are refused");
    unsigned long first = nodes[0] & -nodes[0], none = 0;
    CHECK(first);

    char *pages = map(4 * PAGE);
    OK(syscall(SYS_mbind, pages, PAGE, MPOL_PREFERRED, NULL, 0, 0)); // as OpenBLAS does under numpy
    FAILS(syscall(SYS_mbind, pages, PAGE, MPOL_BIND, &none, 64, 0), EINVAL);
    FAILS(syscall(SYS_mbind, pages, PAGE, 99, &first, 64, 0), EINVAL);
    OK(syscall(SYS_mbind, pages + PAGE, PAGE, MPOL_BIND, &first, 64, 0));
    CHECK(policy(pages + PAGE, MPOL_F_ADDR) == MPOL_BIND && nodes[0] == first);
    EQ(policy(pages + 2 * PAGE, MPOL_F_ADDR), MPOL_DEFAULT);
    pages[PAGE] = 1;
    EQ(1UL << policy(pages + PAGE, MPOL_F_ADDR | MPOL_F_NODE), first);

    OK(syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &first, 64));
    join(start(inherit_and_change, NULL));
    CHILD_PASSES(inherit_and_change(NULL));
    CHECK(policy(NULL, 0) == MPOL_INTERLEAVE && nodes[0] == first);
}
