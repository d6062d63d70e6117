// Unknown calls, unknown flags and bad pointers get Linux's errors, and never harm the caller.
// also: musl-static
#include "check.h"
#include <sys/random.h>
#include <sys/utsname.h>

int main(void) {
    long unknown[] = {SYS_tuxcall, SYS_afs_syscall, 400, 1000, 100000, 0x3fffffff, -1};
    for (int round = 0; round < 200; round++)
        for (int i = 0; i < COUNT(unknown); i++) FAILS(syscall(unknown[i]), ENOSYS);

    create("file", "0123456789", 0600);
    int file = OK(open("file", O_RDWR)), zero = OK(open("/dev/zero", O_RDONLY)), folder = OK(open(".", O_RDONLY)), ends[2];
    OK(pipe(ends));
    char *pages = map(2 * PAGE), *guard = pages + PAGE;
    OK(mprotect(guard, PAGE, PROT_NONE));
    long bad[] = {8, (long)guard, 1L << 62, -PAGE};
    for (int i = 0; i < COUNT(bad); i++) {
        FAILS(syscall(SYS_read, file, bad[i], 4), EFAULT);
        FAILS(syscall(SYS_read, zero, bad[i], 4), EFAULT);
        FAILS(syscall(SYS_write, file, bad[i], 4), EFAULT);
        FAILS(syscall(SYS_write, ends[1], bad[i], 4), EFAULT);
        FAILS(syscall(SYS_writev, file, bad[i], 1), EFAULT);
        FAILS(syscall(SYS_open, bad[i], O_RDONLY), EFAULT);
        FAILS(syscall(SYS_stat, "file", bad[i]), EFAULT);
        FAILS(syscall(SYS_getdents64, folder, bad[i], 1024), EFAULT);
        FAILS(syscall(SYS_getcwd, bad[i], PAGE), EFAULT);
        FAILS(syscall(SYS_pipe, bad[i]), EFAULT);
        FAILS(syscall(SYS_poll, bad[i], 1, 0), EFAULT);
        FAILS(syscall(SYS_uname, bad[i]), EFAULT);
        FAILS(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, bad[i]), EFAULT);
        FAILS(syscall(SYS_nanosleep, bad[i], NULL), EFAULT);
        FAILS(syscall(SYS_rt_sigaction, SIGUSR1, bad[i], NULL, 8), EFAULT);
        FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, bad[i], 8), EFAULT);
        FAILS(syscall(SYS_getrandom, bad[i], 8, 0), EFAULT);
    }
    EQ(dup(0), ends[1] + 1);

    // A failed read takes nothing, and memory that may only be read is not written.
    PUT(ends[1], "kept");
    FAILS(syscall(SYS_read, ends[0], "constant", 4), EFAULT);
    GET(ends[0], "kept");
    GET(file, "0123456789");

    // A string may end at the very end of its memory, but not run past it.
    OK(access(strcpy(guard - 5, "file"), F_OK));
    guard[-1] = 'x';
    FAILS(access(guard - 5, F_OK), EFAULT);

    FAILS(pipe2(ends, O_APPEND), EINVAL);
    FAILS(syscall(SYS_dup3, 0, 50, O_APPEND), EINVAL);
    FAILS(unlinkat(AT_FDCWD, "file", 1), EINVAL);
    FAILS(getrandom(pages, 1, 0x100), EINVAL);
    FAILS(madvise(pages, PAGE, 999), EINVAL);
    FAILS(fcntl(file, 9999), EINVAL);
    FAILS(syscall(SYS_prctl, 9999, 0, 0, 0, 0), EINVAL);
    FAILS(ioctl(file, 0x1234), ENOTTY);
    CHECK(!isatty(ends[0]) && errno == ENOTTY);
    FAILS(read(999, pages, 1), EBADF);
    FAILS(write(zero, pages, 1), EBADF);
}
