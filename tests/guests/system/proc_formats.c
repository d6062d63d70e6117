// The lesser files of a process hold what the system calls say, in the layout that their readers expect.
#include "check.h"
#include <sys/auxv.h>
#include <sys/prctl.h>

static pthread_barrier_t done;

// Field `number` of a `stat` file, counted as its manual does.
static long stat_field(pid_t process, int number) {
    char *at = strrchr(contents(TEXT("/proc/%d/stat", process)), ')');
    for (int field = 2; field < number; field++) CHECK((at = strchr(at + 1, ' ')));
    if (number == 52) CHECK(!strchr(at + 1, ' '));
    return strtoul(at, NULL, 10);
}

static void *wait_for_end(void *argument) { return (void *)(long)pthread_barrier_wait(&done); }

static void names(void) {
    OK(prctl(PR_SET_NAME, "a) \\b\n"));
    CHECK(!strncmp(contents("/proc/self/status"), "Name:\ta) \\\\b\\n\n", 15));
    CHECK(strstr(contents("/proc/self/stat"), " (a) \\b\n) R "));
    create("/proc/self/comm", "longer than fifteen bytes", 0);
    STREQ(contents("/proc/self/comm"), "longer than fif\n");

    char name[16];
    pthread_barrier_init(&done, NULL, 2);
    pthread_t thread = start(wait_for_end, NULL);
    EQ(pthread_setname_np(thread, "worker"), 0);
    EQ(pthread_getname_np(thread, name, sizeof name), 0);
    STREQ(name, "worker");
    STREQ(contents("/proc/thread-self/comm"), "longer than fif\n");
    pthread_barrier_wait(&done);
    join(thread);
}

static void ended_child(void) {
    pid_t child = CHILD(OK(prctl(PR_SET_NAME, "short-lived")));
    OK(waitid(P_PID, child, &(siginfo_t){}, WEXITED | WNOWAIT));
    CHECK(strstr(contents(TEXT("/proc/%d/stat", child)), " (short-lived) Z "));
    STREQ(contents(TEXT("/proc/%d/statm", child)), "0 0 0 0 0 0 0\n");
    STREQ(contents(TEXT("/proc/%d/cmdline", child)), "");
    CHECK(stat_field(child, 22) >= stat_field(getpid(), 22));
    int status = OK(open(TEXT("/proc/%d/status", child), O_RDONLY));
    EQ(end_of(child), 0);
    FAILS(read(status, &(char){0}, 1), ESRCH);
}

static void descriptors(void) {
    struct stat status;
    int file = OK(open("file", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    PUT(file, "12345");
    unsigned flags;
    EQ(sscanf(contents(TEXT("/proc/self/fdinfo/%d", file)), "pos:\t5\nflags:\t%o\nmnt_id:", &flags), 1);
    EQ(flags & (O_ACCMODE | O_CLOEXEC), O_WRONLY | O_CLOEXEC);
    OK(lstat(TEXT("/proc/self/fd/%d", file), &status));
    EQ(status.st_mode, S_IFLNK | 0300);
    FAILS(access(TEXT("/proc/self/fd/0%d", file), F_OK), ENOENT);
    OK(close(file));
    FAILS(access(TEXT("/proc/self/fdinfo/%d", file), F_OK), ENOENT);

    OK(stat("/proc/self/ns/pid", &status));
    STREQ(target_of("/proc/self/ns/pid"), TEXT("pid:[%lu]", status.st_ino));
    CHILD_PASSES(STREQ(target_of("/proc/self/ns/pid"), TEXT("pid:[%lu]", status.st_ino)));
}

int main(int count, char **arguments) {
    pid_t self = getpid();
    CHECK(stat_field(self, 26) <= (long)main && (long)main < stat_field(self, 27));
    EQ(stat_field(self, 28), arguments - 1);
    EQ(stat_field(self, 48), arguments[0]);
    EQ(stat_field(self, 50), environ[0]);
    EQ(stat_field(self, 52), 0);
    CHECK(stat_field(self, 22) / 100 <= atol(contents("/proc/uptime")));
    CHECK(stat_field(self, 22) / 100 + 60 > atol(contents("/proc/uptime")));
    share_one_cpu();
    EQ(stat_field(self, 39), sched_getcpu());
    CHECK(strstr(contents("/proc/self/status"), TEXT("\nCpus_allowed_list:\t%d\n", sched_getcpu())));

    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){50, 100}));
    CHECK(strstr(contents("/proc/self/limits"), TEXT("\n%-26s%-21d%-21dfiles     \n", "Max open files", 50, 100)));
    unsigned long *pair = (unsigned long *)contents("/proc/self/auxv");
    while (pair[0] && pair[0] != AT_RANDOM) pair += 2;
    EQ(pair[1], getauxval(AT_RANDOM));
    CHECK(strstr(contents("/proc/self/maps"), TEXT("\n%lx-", getauxval(AT_SYSINFO_EHDR))));

    char *first = strdup(contents("/proc/sys/kernel/random/uuid"));
    CHECK(strlen(first) == 37 && first[14] == '4' && strcmp(first, contents("/proc/sys/kernel/random/uuid")));

    names();
    ended_child();
    descriptors();

    // A title may run past the arguments.
    char *title = TEXT("%0*d", (int)strlen(arguments[0]) + 3, 7);
    strcpy(arguments[0], title);
    STREQ(contents("/proc/self/cmdline"), title);
}
