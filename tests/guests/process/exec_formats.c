// Scripts run through their interpreters. What cannot be run gets Linux's error and leaves the caller unharmed.
#include "check.h"
#include <elf.h>

static int run(const char *path) { return execl(path, "ignored", "argument", NULL); }

static void expect_output(const char *path, const char *output) {
    CHILD_PASSES(OK(dup2(OK(open("output", O_WRONLY | O_CREAT | O_TRUNC, 0600)), STDOUT_FILENO)); OK(run(path)));
    STREQ(contents("output"), output);
}

static void write_program(const char *path, const void *bytes, size_t length) {
    int file = OK(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0700));
    EQ(write(file, bytes, length), length);
    OK(close(file));
}

int main(int count, char **arguments) {
    if (count > 1) return puts("a copy") < 0;
    create("plain", "#!/bin/echo\nrest\n", 0700);
    expect_output("./plain", "./plain argument\n");
    create("spaced", "#! \t/bin/echo  one  word \t\n", 0700);
    expect_output("spaced", "one  word spaced argument\n");
    create("nested", "#!./plain inner", 0700);
    expect_output("nested", "./plain inner nested argument\n");

    create("looped", "#!./looped\n", 0700);
    FAILS(run("looped"), ELOOP);
    create("orphan", "#!/usr/bin/no-such-interpreter\n", 0700);
    FAILS(run("orphan"), ENOENT);
    create("text", "echo hello\n", 0700);
    FAILS(run("text"), ENOEXEC);
    create("empty", "", 0700);
    FAILS(run("empty"), ENOEXEC);
    create("unmarked", "#!/bin/echo\n", 0600);
    FAILS(run("unmarked"), EACCES);
    FAILS(run("."), EACCES);
    FAILS(run("missing"), ENOENT);
    FAILS(run("plain/below"), ENOTDIR);
    FAILS(execl("plain", "plain", TEXT("%200000d", 1), NULL), E2BIG);
    FAILS(syscall(SYS_execve, "plain", (char *[]){"plain", (char *)8, NULL}, environ), EFAULT);

    static char image[4 * MIB];
    size_t length = OK(read(OK(open(arguments[0], O_RDONLY)), image, sizeof image));
    char *paths[] = {"copy", TEXT("/tmp/holm-copy-%d", getpid())};
    for (int i = 0; i < COUNT(paths); i++) {
        write_program(paths[i], image, length);
        expect_output(paths[i], "a copy\n");
        OK(unlink(paths[i]));
    }
    write_program("short", image, 30);
    FAILS(run("short"), ENOEXEC);
    char *loader = memmem(image, PAGE, "ld-linux", 8);
    *loader = 'X';
    write_program("no-loader", image, length);
    FAILS(run("no-loader"), ENOENT);
    *loader = 'l';
    ((Elf64_Ehdr *)image)->e_machine = 0x7777;
    write_program("foreign", image, length);
    FAILS(run("foreign"), ENOEXEC);
}
