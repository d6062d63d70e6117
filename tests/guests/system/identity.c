// The machine describes itself, and the user has the same name as outside.
#include "check.h"
#include <grp.h>
#include <pwd.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

static long kilobytes(const char *field) {
    char *line = strstr(contents("/proc/meminfo"), field);
    if (!line) FAIL("/proc/meminfo has no %s", field);
    return atol(line + strlen(field));
}

int main(void) {
    struct utsname names;
    OK(uname(&names));
    STREQ(names.sysname, "Linux");
    STREQ(names.machine, "x86_64");
    CHECK(atoi(names.release) >= 4 && *names.nodename);
    STREQ(contents("/proc/sys/kernel/osrelease"), TEXT("%s\n", names.release));
    EQ(strlen(contents("/proc/sys/kernel/random/boot_id")), 37);

    struct sysinfo machine;
    OK(sysinfo(&machine));
    EQ(machine.totalram * machine.mem_unit / 1024, kilobytes("MemTotal:"));
    CHECK(machine.freeram <= machine.totalram && kilobytes("MemAvailable:") <= kilobytes("MemTotal:"));
    CHECK(kilobytes("MemFree:") > 0);
    CHECK(labs(atol(contents("/proc/uptime")) - machine.uptime) < 20);
    double load[3];
    EQ(sscanf(contents("/proc/loadavg"), "%lf %lf %lf", load, load + 1, load + 2), 3);
    CHECK(strstr(contents("/proc/mounts"), " /proc proc ") && strstr(contents("/proc/filesystems"), "\ttmpfs\n"));
    CHECK(strstr(contents("/proc/self/mountinfo"), " /dev/shm "));

    uid_t real, effective, saved;
    OK(getresuid(&real, &effective, &saved));
    CHECK(real == getuid() && effective == geteuid() && saved == effective);
    OK(setuid(real));
    OK(getgroups(0, NULL));
    struct passwd *user = getpwuid(real);
    struct group *group = getgrgid(getgid());
    if (!user || !group) cannot_run("the user or the group has no name");
    printf("%s %s\n", user->pw_name, group->gr_name);

    // No two draws are alike, in a forked child either.
    long *draws = map_shared(PAGE);
    EQ(getrandom(draws, 8, 0), 8);
    CHILD_PASSES(EQ(getrandom(draws + 1, 8, 0), 8));
    EQ(getrandom(draws + 2, 8, GRND_NONBLOCK), 8);
    CHECK(draws[0] != draws[1] && draws[1] != draws[2] && draws[0] != draws[2]);
}
