// A program starts with the auxiliary vector that loaders and run times read, and in a layout that differs each time.
// also: static static-pie musl no-pie
#include "check.h"
#include <elf.h>
#include <sys/auxv.h>

enum { STACK, MAPPING, HEAP, RANDOM_BYTES, PROGRAM, PLACES };

extern Elf64_Ehdr __ehdr_start;
extern char _start[];

int main(int count, char **arguments) {
    if (count > 1) {
        long places[PLACES] = {(long)&count, (long)map(PAGE), (long)sbrk(0), *(long *)getauxval(AT_RANDOM), (long)main};
        return write(STDOUT_FILENO, places, sizeof places) != sizeof places;
    }
    EQ(getauxval(AT_PAGESZ), PAGE);
    EQ(getauxval(AT_CLKTCK), 100);
    EQ(getauxval(AT_ENTRY), _start);
    EQ(getauxval(AT_PHDR), (char *)&__ehdr_start + __ehdr_start.e_phoff);
    EQ(getauxval(AT_PHNUM), __ehdr_start.e_phnum);
    EQ(getauxval(AT_PHENT), sizeof(Elf64_Phdr));
    CHECK(getauxval(AT_UID) == getuid() && getauxval(AT_EGID) == getegid() && !getauxval(AT_SECURE));
    STREQ((char *)getauxval(AT_PLATFORM), "x86_64");
    STREQ((char *)getauxval(AT_EXECFN), arguments[0]);
    EQ((long)(arguments - 1) % 16, 0);
    CHECK(environ == arguments + 2 && environ[0] == arguments[0] + strlen(arguments[0]) + 1);

    long runs[4][PLACES];
    int ends[2];
    OK(pipe(ends));
    for (int i = 0; i < COUNT(runs); i++) {
        CHILD_PASSES(dup2(ends[1], STDOUT_FILENO); OK(execl(arguments[0], "start", "places", NULL)));
        EQ(read(ends[0], runs[i], sizeof runs[i]), sizeof runs[i]);
    }
    for (int place = 0; place < (__ehdr_start.e_type == ET_DYN ? PLACES : PROGRAM); place++) {
        bool varies = false;
        for (int i = 1; i < COUNT(runs); i++) varies |= runs[i][place] != runs[0][place];
        if (!varies && *contents("/proc/sys/kernel/randomize_va_space") != '2') cannot_run("the layout is not randomised");
        if (!varies) FAIL("place %d is always %#lx", place, runs[0][place]);
    }
}
