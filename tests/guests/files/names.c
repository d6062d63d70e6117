// Links, renames and removals change names and not files: what is open stays usable.
#include "folders.h"

static void test(void) {
    create("one", "first", 0600), create("two", "second", 0600);
    OK(link("one", "also"));
    CHECK(status_of("also").st_ino == status_of("one").st_ino && status_of("one").st_nlink == 2);
    CHECK(status_of("two").st_ino != status_of("one").st_ino);
    FAILS(link("one", "two"), EEXIST);
    OK(rename("one", "also"));
    EQ(status_of("one").st_nlink, 2);

    FAILS(renameat2(AT_FDCWD, "one", AT_FDCWD, "two", RENAME_NOREPLACE), EEXIST);
    OK(renameat2(AT_FDCWD, "one", AT_FDCWD, "two", RENAME_EXCHANGE));
    STREQ(contents("one"), "second");
    int replaced = OK(open("one", O_RDWR));
    OK(rename("two", "one"));
    FAILS(access("two", F_OK), ENOENT);
    STREQ(contents("one"), "first");
    GET(replaced, "second");
    PUT(replaced, "more");
    struct stat status;
    OK(fstat(replaced, &status));
    CHECK(status.st_nlink == 0 && status.st_size == 10);
    OK(unlink("also"));
    EQ(status_of("one").st_nlink, 1);

    OK(mkdir("full", 0700)), OK(mkdir("full/inner", 0700)), OK(mkdir("empty", 0700));
    FAILS(mkdir("one", 0700), EEXIST);
    FAILS(link("full", "linked"), EPERM);
    FAILS(unlink("full"), EISDIR);
    FAILS(rmdir("full"), ENOTEMPTY);
    FAILS(rmdir("one"), ENOTDIR);
    FAILS(rmdir("empty/."), EINVAL);
    FAILS(rename("one", "empty"), EISDIR);
    FAILS(rename("empty", "one"), ENOTDIR);
    FAILS(rename("empty", "full"), ENOTEMPTY);
    FAILS(rename("full", "full/inner/self"), EINVAL);
    FAILS(rename("missing", "other"), ENOENT);
    OK(rename("full/inner", "empty"));
    EQ(status_of("empty/..").st_ino, status_of(".").st_ino);
    OK(rmdir("full"));

    OK(symlink("one", "soft"));
    OK(linkat(AT_FDCWD, "soft", AT_FDCWD, "of-link", 0));
    OK(linkat(AT_FDCWD, "soft", AT_FDCWD, "of-file", AT_SYMLINK_FOLLOW));
    CHECK(S_ISLNK(status_of("of-link").st_mode) && S_ISREG(status_of("of-file").st_mode));
    OK(unlink("soft"));
    STREQ(contents("one"), "first");

    int unnamed = open(".", O_TMPFILE | O_RDWR, 0600);
    if (unnamed < 0 && errno == EOPNOTSUPP) cannot_run("the file system has no O_TMPFILE");
    PUT(unnamed, "finished");
    OK(linkat(AT_FDCWD, TEXT("/proc/self/fd/%d", unnamed), AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
    STREQ(contents("named"), "finished");
}
