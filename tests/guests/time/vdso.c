// There is a vDSO that the loader can read, with the versioned symbols that C libraries and Go look up.
#include "check.h"
#include <dlfcn.h>
#include <elf.h>
#include <sys/auxv.h>

static void *find(const char *name) {
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    CHECK(vdso);
    void *function = dlvsym(vdso, name, "LINUX_2.6");
    if (!function) FAIL("the vDSO has no %s", name);
    return function;
}

int main(void) {
    Elf64_Ehdr *header = (void *)getauxval(AT_SYSINFO_EHDR);
    CHECK(header && !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_type == ET_DYN);

    int (*get_clock)(clockid_t, struct timespec *) = find("__vdso_clock_gettime");
    struct timespec time;
    long before = now();
    EQ(get_clock(CLOCK_MONOTONIC, &time), 0);
    CHECK(before <= time.tv_sec * 1000 * MS + time.tv_nsec && time.tv_sec * 1000 * MS + time.tv_nsec <= now());
    EQ(get_clock(CLOCK_THREAD_CPUTIME_ID, &time), 0);
    CHECK(time.tv_sec < 10);
    EQ(get_clock(99, &time), -EINVAL);

    int (*get_day)(struct timeval *, void *) = find("__vdso_gettimeofday");
    time_t (*get_seconds)(time_t *) = find("__vdso_time"), stored, seconds = get_seconds(&stored);
    struct timeval day;
    EQ(get_day(&day, NULL), 0);
    CHECK(stored == seconds && day.tv_sec >= seconds && day.tv_sec < seconds + 20);

    int (*get_cpu)(unsigned *, unsigned *, void *) = find("__vdso_getcpu");
    unsigned cpu, real_cpu, node, real_node;
    share_one_cpu();
    EQ(get_cpu(&cpu, &node, NULL), 0);
    OK(syscall(SYS_getcpu, &real_cpu, &real_node, NULL));
    CHECK(cpu == real_cpu && node == real_node);
}
