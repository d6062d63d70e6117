// vfork lends the parent's memory until the child execs or exits; posix_spawn, system and popen rest on that.
// also: static musl
#include "check.h"
#include <spawn.h>

static volatile int written;

static void *spawn_often(void *argument) {
    for (int i = 0; i < 5; i++) {
        pid_t child;
        EQ(posix_spawnp(&child, "false", NULL, NULL, (char *[]){"false", NULL}, environ), 0);
        EQ(end_of(child), 1);
    }
    return NULL;
}

int main(void) {
    pid_t child = vfork();
    if (!child) {
        sleep_ms(3);
        written = getpid();
        close(STDERR_FILENO);
        _exit(4);
    }
    EQ(written, child);
    EQ(end_of(child), 4);
    OK(fcntl(STDERR_FILENO, F_GETFD));

    // The parent resumes at the exec, not at the end.
    int ends[2];
    OK(pipe2(ends, O_CLOEXEC));
    if (!(child = vfork())) {
        dup2(ends[0], STDIN_FILENO);
        execl("/bin/sh", "sh", "-c", "read code; exit $code", NULL);
        _exit(1);
    }
    PUT(ends[1], "5\n");
    EQ(end_of(child), 5);
    if (!(child = vfork())) kill(getpid(), SIGKILL);
    EQ(end_of(child), -SIGKILL);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "output", O_WRONLY | O_CREAT, 0600);
    char *arguments[] = {"sh", "-c", "echo $WORD $0", "zero", NULL};
    EQ(posix_spawn(&child, "/bin/sh", &actions, NULL, arguments, (char *[]){"WORD=hello", NULL}), 0);
    EQ(end_of(child), 0);
    STREQ(contents("output"), "hello zero\n");
    EQ(posix_spawn(&child, "missing", NULL, NULL, arguments, environ), ENOENT);

    pthread_t other = start(spawn_often, NULL);
    spawn_often(NULL);
    join(other);
    EQ(system("exit 3"), 3 << 8);
    FILE *output = popen("echo piped", "r");
    char line[16];
    STREQ(fgets(line, sizeof line, output), "piped\n");
    EQ(pclose(output), 0);
    FAILS(wait(NULL), ECHILD);
}
