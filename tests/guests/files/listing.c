// A listing holds each entry once, however it is read, even while entries are being removed.
// also: musl
#include "folders.h"
#include <dirent.h>

enum { FILES = 700 };

static void test(void) {
    OK(mkdir("many", 0700));
    for (int i = 0; i < FILES; i++) create(TEXT("many/%d-with-a-name-long-enough-to-fill-several-buffers", i), "", 0600);
    DIR *folder = opendir("many");
    struct dirent *entry;
    FAILS(syscall(SYS_getdents64, dirfd(folder), (char[8]){}, 8), EINVAL);
    FAILS(read(dirfd(folder), (char[8]){}, 8), EISDIR);
    for (int i = 0; i < 300; i++) CHECK(readdir(folder));
    long place = telldir(folder);
    char *next = strdup(readdir(folder)->d_name);
    while (readdir(folder)) {}
    seekdir(folder, place);
    STREQ(readdir(folder)->d_name, next);

    rewinddir(folder);
    int seen[FILES] = {}, dots = 0;
    while ((entry = readdir(folder))) {
        dots += *entry->d_name == '.';
        if (*entry->d_name == '.') continue;
        seen[atoi(entry->d_name)]++;
        OK(unlinkat(dirfd(folder), entry->d_name, 0));
    }
    EQ(dots, 2);
    for (int i = 0; i < FILES; i++) EQ(seen[i], 1);

    create("many/file", "", 0600);
    OK(mkdir("many/folder", 0700)), OK(symlink("file", "many/link")), OK(mkfifo("many/fifo", 0600));
    rewinddir(folder);
    int count = 0;
    for (; (entry = readdir(folder)); count++) {
        struct stat status = status_of(TEXT("many/%s", entry->d_name));
        CHECK(entry->d_type == DT_UNKNOWN || entry->d_type == (status.st_mode & S_IFMT) >> 12);
        if (*entry->d_name != '.') EQ(entry->d_ino, status.st_ino);
    }
    EQ(count, 6);
}
