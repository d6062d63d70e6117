// /proc/self/maps lists the program's mappings in order, and glibc can find the first thread's stack in it.
// also: static
#include "check.h"

// Returns the permissions, the offset and the name of the mapping that holds an address.
static char *describe(void *address) {
    char *found = "none";
    unsigned long previous = 0;
    for (char *line = strtok(contents("/proc/self/maps"), "\n"); line; line = strtok(NULL, "\n")) {
        unsigned long from, to, offset;
        char permissions[5];
        int name;
        EQ(sscanf(line, "%lx-%lx %4s %lx %*x:%*x %*u %n", &from, &to, permissions, &offset, &name), 4);
        CHECK(previous <= from && from < to);
        previous = to;
        if (from <= (uintptr_t)address && (uintptr_t)address < to) found = TEXT("%s %lx %s", permissions, offset, line + name);
    }
    return found;
}

int main(int count, char **arguments) {
    char *code = describe(main);
    CHECK(!strncmp(code, "r-xp", 4) && strstr(code, realpath(arguments[0], NULL)));
    STREQ(describe(&count), "rw-p 0 [stack]");
    STREQ(describe(malloc(16)), "rw-p 0 [heap]");

    char *pages = map(3 * PAGE);
    OK(mprotect(pages, PAGE, PROT_NONE));
    OK(munmap(pages + PAGE, PAGE));
    STREQ(describe(pages), "---p 0 ");
    STREQ(describe(pages + PAGE), "none");
    STREQ(describe(pages + 2 * PAGE), "rw-p 0 ");
    create("file", "text", 0600);
    char *mapped = OK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, OK(open("file", O_RDONLY)), 2 * PAGE));
    STREQ(describe(mapped), TEXT("r--s 2000 %s", realpath("file", NULL)));
    CHECK(strstr(contents("/proc/self/smaps"), "\nRss:"));

    pthread_attr_t attributes;
    void *stack;
    size_t size;
    EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    pthread_attr_getstack(&attributes, &stack, &size);
    CHECK((uintptr_t)&count - (uintptr_t)stack < size && size >= MIB);
}
