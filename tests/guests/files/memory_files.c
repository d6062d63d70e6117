// A memory file has a name that leads nowhere, keeps its contents as it grows, and obeys its seals.
#include "check.h"

int main(void) {
    int plain = OK(memfd_create("plain", MFD_CLOEXEC));
    STREQ(target_of(TEXT("/proc/self/fd/%d", plain)), "/memfd:plain (deleted)");
    EQ(fcntl(plain, F_GET_SEALS), F_SEAL_SEAL);
    FAILS(fcntl(plain, F_ADD_SEALS, F_SEAL_GROW), EPERM);
    FAILS(memfd_create("odd", 0x100), EINVAL);
    FAILS(memfd_create(TEXT("%250d", 1), 0), EINVAL);
    for (int i = 0; i < 50000; i++) EQ(write(plain, (long[2]){i, -i}, 16), 16);
    long *pairs = OK(mmap(NULL, 50000 * 16, PROT_READ, MAP_SHARED, plain, 0));
    for (int i = 0; i < 50000; i++) CHECK(pairs[2 * i] == i && pairs[2 * i + 1] == -i);

    int sealed = OK(memfd_create("sealed", MFD_ALLOW_SEALING));
    PUT(sealed, "kept");
    char *bytes = OK(mmap(NULL, PAGE, RW, MAP_SHARED, sealed, 0));
    FAILS(fcntl(sealed, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
    OK(munmap(bytes, PAGE));
    OK(fcntl(sealed, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK));
    FAILS(write(sealed, "!", 1), EPERM);
    FAILS(ftruncate(sealed, 1), EPERM);
    EQ(pwrite(sealed, "K", 1, 0), 1);
    OK(fcntl(sealed, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL));
    FAILS(pwrite(sealed, "k", 1, 0), EPERM);
    FAILS(mmap(NULL, PAGE, RW, MAP_SHARED, sealed, 0), EPERM);
    STREQ(contents(TEXT("/proc/self/fd/%d", sealed)), "Kept");
}
