// Paths resolve step by step, through symbolic links, dots and open folders, and each fault has its own error.
// also: musl
#include "folders.h"

static void test(void) {
    char *top = getcwd(NULL, 0);
    OK(mkdir("a", 0700)), OK(mkdir("a/b/", 0700));
    create("a/file", "text", 0600);
    OK(symlink("a/b", "deep")), OK(symlink("../file", "a/b/up")), OK(symlink(TEXT("%s/a", top), "absolute"));
    OK(symlink("loop", "loop")), OK(symlink("made", "dangling")), OK(symlink("/usr/bin", "system"));
    char *ways[] = {"./a//b/../file", "deep/../file", "deep/up", "absolute/b/up", TEXT("/../usr/..%s/a/file", top),
                    TEXT("system/../..%s/a/file", top), "/proc/self/cwd/a/file"};
    for (int i = 0; i < COUNT(ways); i++) STREQ(contents(ways[i]), "text");
    STREQ(realpath("deep/up", NULL), TEXT("%s/a/file", top));
    CHECK(S_ISLNK(status_of("deep").st_mode) && status_of("deep").st_size == 3 && S_ISDIR(status_of("deep/").st_mode));
    char part[2];
    EQ(readlink("deep", part, 2), 2);
    FAILS(readlink("a", part, 2), EINVAL);

    FAILS(open("", O_RDONLY), ENOENT);
    FAILS(open("missing/../a", O_RDONLY), ENOENT);
    FAILS(open("missing/new", O_WRONLY | O_CREAT, 0600), ENOENT);
    FAILS(open("a/file/", O_RDONLY), ENOTDIR);
    FAILS(open("a/file/..", O_RDONLY), ENOTDIR);
    FAILS(open("a/file", O_RDONLY | O_DIRECTORY), ENOTDIR);
    FAILS(open("a", O_WRONLY), EISDIR);
    FAILS(open("loop", O_RDONLY), ELOOP);
    FAILS(open("deep", O_RDONLY | O_NOFOLLOW), ELOOP);
    FAILS(open(TEXT("%256d", 1), O_WRONLY | O_CREAT, 0600), ENAMETOOLONG);
    FAILS(open(memset(map(2 * PAGE), '/', PAGE), O_RDONLY), ENAMETOOLONG);
    FAILS(open("dangling", O_WRONLY | O_CREAT | O_EXCL, 0600), EEXIST);
    create("dangling", "through", 0600);
    STREQ(contents("made"), "through");
    create(TEXT("\n\xff%253d", 1), "odd", 0600);

    // An open folder and the working folder follow a rename.
    int folder = OK(open("a", O_PATH)), start = OK(open(".", O_RDONLY));
    OK(chdir("deep"));
    STREQ(getcwd(NULL, 0), TEXT("%s/a/b", top));
    OK(renameat(start, "a", start, "z"));
    STREQ(getcwd(NULL, 0), TEXT("%s/z/b", top));
    STREQ(contents("../file"), "text");
    int file = OK(openat(folder, "b/up", O_RDONLY));
    GET(file, "text");
    FAILS(openat(file, "below", O_RDONLY), ENOTDIR);
    FAILS(openat(99, "below", O_RDONLY), EBADF);
    OK(openat(99, "/usr", O_RDONLY));
    FAILS(read(folder, part, 1), EBADF);
    FAILS(getcwd(part, 2) ? 0 : -1, ERANGE);
    OK(unlink("up")), OK(unlinkat(folder, "b", AT_REMOVEDIR));
    FAILS(syscall(SYS_getcwd, map(PAGE), PAGE), ENOENT);
    FAILS(open("new", O_WRONLY | O_CREAT, 0600), ENOENT);
    OK(fchdir(start));
    STREQ(getcwd(NULL, 0), top);
}
