// Extended attributes of the host's files can be set, listed, read and removed.
#include "check.h"
#include <sys/xattr.h>

int main(void) {
    int file = OK(open("file", O_RDWR | O_CREAT, 0600));
    char value[256] = "";
    if (setxattr("file", "user.colour", "red", 3, XATTR_CREATE) && errno == ENOTSUP)
        cannot_run("the file system has no extended attributes");
    FAILS(fsetxattr(file, "user.colour", "blue", 4, XATTR_CREATE), EEXIST);
    FAILS(fsetxattr(file, "user.other", "blue", 4, XATTR_REPLACE), ENODATA);
    OK(fsetxattr(file, "user.colour", "blue", 4, 0));
    OK(symlink("file", "link"));
    EQ(getxattr("link", "user.colour", NULL, 0), 4);
    FAILS(lgetxattr("link", "user.colour", value, sizeof value), ENODATA);
    FAILS(fgetxattr(file, "user.colour", value, 2), ERANGE);
    EQ(fgetxattr(file, "user.colour", value, sizeof value), 4);
    STREQ(value, "blue");
    CHECK(memmem(value, OK(flistxattr(file, value, sizeof value)), "user.colour", 12));
    OK(removexattr("file", "user.colour"));
    FAILS(getxattr("file", "user.colour", value, sizeof value), ENODATA);
}
