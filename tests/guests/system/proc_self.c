// /proc describes the process as it sees itself: its ids, program, arguments, threads, state and descriptors.
// also: musl-static
// args: one two
#include "check.h"
#include <dirent.h>

static atomic_int other_id;

static long field(const char *path, const char *name) {
    char *line = strstr(contents(path), TEXT("\n%s:", name));
    if (!line) FAIL("%s has no %s", path, name);
    return strtol(line + strlen(name) + 2, NULL, strncmp(name, "Sig", 3) ? 10 : 16);
}

static char state_of(pid_t process) { return strrchr(contents(TEXT("/proc/%d/stat", process)), ')')[2]; }

static bool lists(const char *path, long number) {
    DIR *folder = opendir(path);
    CHECK(folder);
    bool found = false;
    for (struct dirent *entry; (entry = readdir(folder));) found |= atol(entry->d_name) == number;
    closedir(folder);
    return found;
}

static void *idle(void *argument) {
    STREQ(target_of("/proc/thread-self"), TEXT("%d/task/%d", getpid(), tid()));
    other_id = tid();
    return (void *)(long)pause();
}

int main(int count, char **arguments) {
    pid_t self = getpid();
    EQ(atoi(target_of("/proc/self")), self);
    STREQ(target_of("/proc/self/exe"), realpath(arguments[0], NULL));
    STREQ(target_of("/proc/self/cwd"), getcwd(NULL, 0));
    STREQ(contents("/proc/self/comm"), "proc_self\n");
    CHECK(!memcmp(contents("/proc/self/cmdline") + strlen(arguments[0]), "\0one\0two\0", 10));
    STREQ(contents("/proc/self/environ"), environ[0]);

    pid_t child = CHILD(pause());
    UNTIL(state_of(child) == 'S');
    EQ(field(TEXT("/proc/%d/status", child), "PPid"), self);
    CHECK(lists("/proc", child) && state_of(self) == 'R');
    OK(kill(child, SIGKILL));
    UNTIL(state_of(child) == 'Z');
    EQ(end_of(child), -SIGKILL);
    FAILS(access(TEXT("/proc/%d", child), F_OK), ENOENT);

    start(idle, NULL);
    UNTIL(other_id);
    CHECK(lists("/proc/self/task", self) && lists("/proc/self/task", other_id));
    EQ(field(TEXT("/proc/self/task/%d/status", other_id), "Tgid"), self);
    mask(SIG_SETMASK, SIGUSR1);
    EQ(field("/proc/self/status", "SigBlk"), 1 << (SIGUSR1 - 1));
    EQ(field("/proc/self/status", "Uid"), getuid());
    EQ(field("/proc/self/status", "Threads"), 2);
    long resident = field("/proc/self/status", "VmRSS");
    memset(map(16 * MIB), 1, 16 * MIB);
    CHECK(field("/proc/self/status", "VmRSS") - resident >= 12 * 1024);
    int id, parent, group, threads;
    char *format = "%d (proc_self) R %d %d %*d %*d %*d %*u %*u %*u %*u %*u %*u %*u %*d %*d %*d %*d %d";
    EQ(sscanf(contents("/proc/self/stat"), format, &id, &parent, &group, &threads), 4);
    CHECK(id == self && parent == getppid() && group == getpgrp() && threads == 2);
}
