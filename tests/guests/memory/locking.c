// Locked pages are resident and cannot be dropped.
#include "check.h"

int main(void) {
    char *pages = map(5 * PAGE);
    if (mlock(pages + 1, 3 * PAGE) && errno == EPERM) cannot_run("this user may lock no memory");
    unsigned char resident[4];
    OK(mincore(pages, 4 * PAGE, resident));
    CHECK(resident[0] & resident[1] & resident[2] & resident[3] & 1);
    *pages = 1;
    FAILS(madvise(pages, PAGE, MADV_DONTNEED), EINVAL);
    CHILD_PASSES(OK(madvise(pages, PAGE, MADV_DONTNEED)));
    OK(munlock(pages, 4 * PAGE));
    OK(madvise(pages, PAGE, MADV_DONTNEED));
    EQ(*pages, 0);
    OK(munmap(pages + 4 * PAGE, PAGE));
    FAILS(mlock(pages + 4 * PAGE, PAGE), ENOMEM);

    FAILS(mlockall(0), EINVAL);
    OK(mlockall(MCL_FUTURE));
    OK(mincore(map(2 * PAGE), 2 * PAGE, resident));
    CHECK(resident[0] & resident[1] & 1);
    if (!mlockall(MCL_CURRENT)) OK(mlockall(MCL_CURRENT));
    OK(munlockall());
    OK(madvise(map(PAGE), PAGE, MADV_DONTNEED));
}
