// Runs a guest's `test` in an empty folder of each kind: the host's, /tmp and /dev/shm.
#pragma once
#include "check.h"
#include <ftw.h>

static void test(void);

static inline struct stat status_of(const char *path) {
    struct stat status;
    if (lstat(path, &status)) FAIL("cannot stat %s: %m", path);
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) { return OK(remove(path)); }

int main(void) {
    char *folders[] = {strdup("folder-XXXXXX"), strdup("/tmp/holm-XXXXXX"), strdup("/dev/shm/holm-XXXXXX")};
    umask(022);
    for (int i = 0; i < COUNT(folders); i++) {
        CHECK(mkdtemp(folders[i]));
        int end = end_of(CHILD(OK(chdir(folders[i])); test()));
        if (end && end != 77) fprintf(stderr, "in %s, which ended with %d\n", folders[i], end);
        OK(nftw(folders[i], remove_entry, 16, FTW_DEPTH | FTW_PHYS));
        if (end) return end == 77 ? 77 : 1;
    }
}
