// /proc/PID/fd and /dev/fd name open files and open them anew, even another process's deleted one, as MPICH does.
#include "check.h"
#include <dirent.h>

int main(void) {
    char *paths[] = {TEXT("%s/file", getcwd(NULL, 0)), TEXT("/dev/shm/holm-fd-%d", getpid())};
    for (int i = 0; i < COUNT(paths); i++) {
        create(paths[i], "text", 0600);
        int file = OK(open(paths[i], O_RDONLY));
        GET(file, "text");
        char *link = TEXT("/proc/%d/fd/%d", getpid(), file);
        STREQ(target_of(link), paths[i]);
        STREQ(contents(TEXT("/dev/fd/%d", file)), "text");
        OK(unlink(paths[i]));
        STREQ(target_of(link), TEXT("%s (deleted)", paths[i]));
        CHILD_PASSES(close(file); int peer = OK(open(link, O_RDWR)); GET(peer, "text"); PUT(peer, "more"));
        GET(file, "more");
        OK(close(file));
        FAILS(access(link, F_OK), ENOENT);
    }

    int ends[2];
    struct stat status;
    OK(pipe(ends));
    OK(fstat(ends[0], &status));
    STREQ(target_of(TEXT("/proc/self/fd/%d", ends[0])), TEXT("pipe:[%lu]", status.st_ino));
    CHILD_PASSES(dup2(ends[1], STDOUT_FILENO); int output = OK(open("/dev/stdout", O_WRONLY)); PUT(output, "named"));
    int input = OK(open(TEXT("/dev/fd/%d", ends[0]), O_RDONLY));
    GET(input, "named");

    int folder = OK(open(".", O_PATH));
    create(TEXT("/proc/self/fd/%d/below", folder), "below", 0600);
    STREQ(contents("below"), "below");

    OK(close_range(3, ~0, 0));
    OK(dup2(0, 17));
    DIR *listing = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(listing));) puts(entry->d_name);
}
