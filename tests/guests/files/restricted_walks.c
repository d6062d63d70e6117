// openat2 keeps a walk beneath a folder, roots it there, or refuses links, and it checks its arguments strictly.
#include "folders.h"
#include <linux/openat2.h>

static int walk(int folder, const char *path, int resolve) {
    return syscall(SYS_openat2, folder, path, &(struct open_how){.resolve = resolve}, sizeof(struct open_how));
}

static void test(void) {
    OK(mkdir("top", 0700)), OK(mkdir("top/inner", 0700));
    create("file", "outer", 0600), create("top/file", "inner", 0600);
    OK(symlink("/file", "top/absolute")), OK(symlink("../file", "top/inner/up")), OK(symlink("../file", "top/out"));
    int top = OK(open("top", O_PATH));

    GET(OK(walk(top, "out", 0)), "outer");
    GET(OK(walk(top, "inner/up", RESOLVE_BENEATH)), "inner");
    GET(OK(walk(top, "inner/../file", RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV)), "inner");
    char *escapes[] = {"out", "absolute", "../file", "/file", "inner/../../file"};
    for (int i = 0; i < COUNT(escapes); i++) {
        FAILS(walk(top, escapes[i], RESOLVE_BENEATH), EXDEV);
        GET(OK(walk(top, escapes[i], RESOLVE_IN_ROOT)), "inner");
    }
    FAILS(walk(top, "inner/up", RESOLVE_NO_SYMLINKS), ELOOP);
    FAILS(walk(top, "/proc/self/cwd/file", RESOLVE_NO_MAGICLINKS), ELOOP);
    FAILS(walk(top, "/proc/self/status", RESOLVE_NO_XDEV), EXDEV);

    FAILS(walk(top, "file", RESOLVE_BENEATH | RESOLVE_IN_ROOT), EINVAL);
    FAILS(syscall(SYS_openat2, top, "file", &(struct open_how){.mode = 0600}, sizeof(struct open_how)), EINVAL);
    FAILS(syscall(SYS_openat2, top, "file", (long[]){0, 0, 0, 1}, 32), E2BIG);
    OK(syscall(SYS_openat2, top, "file", (long[]){0, 0, 0, 0}, 32));
}
