// A folder's default ACL takes the place of the umask.
#include "check.h"
#include <sys/xattr.h>

#define NAME "system.posix_acl_default"

static int set_default(const char *folder, int group, int others) {
    struct { uint32_t version; struct { uint16_t tag, rights; uint32_t id; } entries[4]; } acl =
        {2, {{0x01, 7, -1}, {0x04, 5, -1}, {0x10, group, -1}, {0x20, others, -1}}};
    return setxattr(folder, NAME, &acl, sizeof acl, 0);
}

static int mode_of(const char *path) {
    struct stat status;
    OK(stat(path, &status));
    return status.st_mode & 0777;
}

static int made(const char *path) { return create(path, "", 0666), mode_of(path); }

int main(void) {
    umask(022);
    OK(mkdir("team", 0777)), OK(mkdir("plain", 0777));
    EQ(made("team/before"), 0644);
    if (set_default("team", 7, 5)) cannot_run("the file system has no ACLs");
    EQ(made("team/before"), 0644);
    EQ(made("team/file"), 0664);
    EQ(made("plain/file"), 0644);
    OK(mkdir("team/sub", 0777)), OK(mkfifo("team/fifo", 0666)), OK(mknod("team/node", S_IFREG | 0666, 0));
    EQ(mode_of("team/sub"), 0775), EQ(mode_of("team/fifo"), 0664), EQ(mode_of("team/node"), 0664);
    EQ(made("team/sub/file"), 0664);
    int unnamed = open("team", O_TMPFILE | O_RDWR, 0666);
    if (unnamed >= 0) EQ(mode_of(TEXT("/proc/self/fd/%d", unnamed)), 0664);

    // What counts is the folder that a link leads to.
    OK(symlink("../plain/linked", "team/out")), OK(symlink("../team/linked", "plain/in"));
    EQ(made("team/out"), 0644), EQ(made("plain/in"), 0664);

    // A new folder may get the inode number of an old one.
    OK(unlink("team/sub/file")), OK(rmdir("team/sub")), OK(mkdir("again", 0700));
    EQ(made("again/file"), 0644);

    OK(chdir("team"));
    umask(077);
    EQ(made("here"), 0664);
    OK(set_default(".", 5, 0));
    EQ(made("narrowed"), 0640);
    OK(removexattr(".", NAME));
    EQ(made("after"), 0600);
}
