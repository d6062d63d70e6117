// The simplest program, linked in every way.
// also: static static-pie no-pie musl musl-static clang
// args: --first second
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    printf("hello, with LC_ALL=%s and %.3f\n", getenv("LC_ALL"), 2.0 / count);
    for (int i = 1; i < count; i++) fprintf(i % 2 ? stdout : stderr, "%s\n", arguments[i]);
}
