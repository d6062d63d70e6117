// Modes, owners and times can be set and read back, by stat and by statx alike.
#include "folders.h"
#include <sys/statfs.h>
#include <sys/sysmacros.h>

static void test(void) {
    umask(027);
    int file = OK(open("file", O_RDWR | O_CREAT, 0666));
    OK(mkdir("folder", 0777)), OK(symlink("file", "link"));
    EQ(status_of("file").st_mode, S_IFREG | 0640);
    EQ(status_of("folder").st_mode & ~S_ISGID, S_IFDIR | 0750);
    umask(0);
    create("open", "", 0666);
    EQ(status_of("open").st_mode, S_IFREG | 0666);
    EQ(status_of("file").st_uid, geteuid());
    FAILS(access("file", X_OK), EACCES);
    OK(chmod("link", 0755));
    OK(faccessat(AT_FDCWD, "file", R_OK | W_OK | X_OK, AT_EACCESS));
    OK(fchmod(file, 0604));
    OK(fchown(file, geteuid(), getegid())), OK(lchown("link", -1, -1));
    EQ(status_of("file").st_mode, S_IFREG | 0604);

    OK(utimensat(AT_FDCWD, "link", (struct timespec[]){{1000, 1}, {2000, 2}}, 0));
    OK(futimens(file, (struct timespec[]){{0, UTIME_OMIT}, {3000, 3}}));
    OK(utimensat(AT_FDCWD, "link", (struct timespec[]){{1, 0}, {5, 0}}, AT_SYMLINK_NOFOLLOW));
    struct stat status = status_of("file");
    CHECK(status.st_atime == 1000 && status.st_mtime == 3000 && status.st_mtim.tv_nsec == 3 && status_of("link").st_mtime == 5);

    struct statx extended;
    OK(statx(AT_FDCWD, "link", AT_NO_AUTOMOUNT, STATX_BASIC_STATS, &extended));
    CHECK((extended.stx_mask & STATX_BASIC_STATS) == STATX_BASIC_STATS && extended.stx_ino == status.st_ino);
    CHECK(extended.stx_mode == status.st_mode && extended.stx_mtime.tv_sec == 3000 && extended.stx_nlink == 1);
    EQ(makedev(extended.stx_dev_major, extended.stx_dev_minor), status.st_dev);
    OK(fstatat(AT_FDCWD, "file", &status, AT_NO_AUTOMOUNT));

    time_t before = time(NULL) - 1;
    PUT(file, "text");
    OK(statx(file, "", AT_EMPTY_PATH, STATX_SIZE | STATX_MTIME, &extended));
    CHECK(extended.stx_size == 4 && extended.stx_mtime.tv_sec >= before);
    OK(utimes("folder", (struct timeval[]){{1, 0}, {1, 0}}));
    create("folder/new", "", 0600);
    CHECK(status_of("folder").st_mtime >= before);

    struct statfs by_path, by_descriptor;
    OK(statfs(".", &by_path)), OK(fstatfs(file, &by_descriptor));
    CHECK(by_path.f_type == by_descriptor.f_type && by_path.f_bsize >= 512 && by_path.f_bavail > 0 && by_path.f_namelen == 255);
}
