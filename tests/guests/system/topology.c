// The affinity mask, sysfs, /proc/cpuinfo and /proc/stat agree, as OpenMP and hwloc require.
#include "check.h"
#include <sys/sysinfo.h>

#define CPUS "/sys/devices/system/cpu"
#define NODES "/sys/devices/system/node"

static cpu_set_t list_in(const char *path) {
    cpu_set_t set = {};
    for (char *text = contents(path); *text && *text != '\n'; text += *text == ',') {
        CHECK(*text >= '0' && *text <= '9');
        long first = strtol(text, &text, 10), last = *text == '-' ? strtol(text + 1, &text, 10) : first;
        while (first <= last) CPU_SET(first++, &set);
    }
    return set;
}

static cpu_set_t mask_in(const char *path) {
    cpu_set_t set = {};
    char *text = contents(path);
    for (int at = strcspn(text, "\n") - 1, cpu = 0; at >= 0; at--) {
        if (text[at] == ',') continue;
        for (int digit = strtol((char[]){text[at], 0}, NULL, 16), bit = 0; bit < 4; bit++, cpu++)
            if (digit >> bit & 1) CPU_SET(cpu, &set);
    }
    return set;
}

static int occurrences(const char *text, const char *word) {
    int count = 0;
    while ((text = strstr(text, word))) count++, text++;
    return count;
}

int main(void) {
    cpu_set_t allowed, online = list_in(CPUS "/online"), possible = list_in(CPUS "/possible");
    OK(sched_getaffinity(0, sizeof allowed, &allowed));
    CHECK(get_nprocs() >= CPU_COUNT(&allowed) && get_nprocs() <= CPU_COUNT(&online));
    EQ(occurrences(contents("/proc/cpuinfo"), "processor\t:"), CPU_COUNT(&online));
    EQ(occurrences(contents("/proc/cpuinfo"), " sse2 "), CPU_COUNT(&online));
    EQ(occurrences(contents("/proc/stat"), "\ncpu"), CPU_COUNT(&online));

    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        CHECK(CPU_ISSET(cpu, &online) && CPU_ISSET(cpu, &possible));
        CHECK(strstr(contents("/proc/stat"), TEXT("\ncpu%d ", cpu)));
        int core = atoi(contents(TEXT(CPUS "/cpu%d/topology/core_id", cpu)));
        int package = atoi(contents(TEXT(CPUS "/cpu%d/topology/physical_package_id", cpu)));
        char *entry = strstr(contents("/proc/cpuinfo"), TEXT("processor\t: %d\n", cpu));
        CHECK(entry);
        EQ(atoi(strchr(strstr(entry, "core id"), ':') + 1), core);
        EQ(atoi(strchr(strstr(entry, "physical id"), ':') + 1), package);

        cpu_set_t siblings = list_in(TEXT(CPUS "/cpu%d/topology/thread_siblings_list", cpu));
        cpu_set_t as_mask = mask_in(TEXT(CPUS "/cpu%d/topology/thread_siblings", cpu));
        CHECK(CPU_ISSET(cpu, &siblings) && CPU_EQUAL(&siblings, &as_mask));

        pin_to(cpu);
        unsigned node;
        OK(getcpu(NULL, &node));
        if (access(NODES, F_OK)) cannot_run("Linux was built without NUMA");
        cpu_set_t nodes = list_in(NODES "/online"), of_node = list_in(TEXT(NODES "/node%u/cpulist", node));
        CHECK(CPU_ISSET(node, &nodes) && CPU_ISSET(cpu, &of_node));

        if (access(TEXT(CPUS "/cpu%d/cache/index0", cpu), F_OK)) cannot_run("Linux knows no caches");
        cpu_set_t sharers = list_in(TEXT(CPUS "/cpu%d/cache/index0/shared_cpu_list", cpu));
        CHECK(CPU_ISSET(cpu, &sharers));
        STREQ(contents(TEXT(CPUS "/cpu%d/cache/index0/coherency_line_size", cpu)), "64\n");
    }
}
