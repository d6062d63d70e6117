// Seeded random calls on random paths give Linux's answers, in two trees that link to each other: the host's and
// /dev/shm. A link climbs at most one level and a path at most three, so nothing leaves the padding above each tree.
#include "check.h"
#include <ftw.h>
#include <libgen.h>

enum { ROUNDS = 12, STEPS = 400 };

static char *tops[2], *trees[2];

static char *pick(char **words, int count) { return words[random() % count]; }

// An absolute path starts with a tree's number here, so that the output is the same on every run.
static char *random_path(bool for_link) {
    char *names[] = {"a", "b", "c", "a", "b", "c", ".", ".."}, *starts[] = {"", "", "", "0/", "1/", "../"};
    char *path = pick(starts, COUNT(starts) - !for_link);
    for (int left = random() % 3; left > 0; left--) path = TEXT("%s%s/", path, pick(names, COUNT(names) - for_link));
    return TEXT("%s%s%s", path, pick(names, COUNT(names) - for_link), random() % 8 ? "" : "/");
}

static char *real(char *path) { return *path == '0' || *path == '1' ? TEXT("%s%s", trees[*path - '0'], path + 1) : path; }

static char *shown(char *path) {
    for (int i = 0; path && i < 2; i++)
        if (!strncmp(path, trees[i], strlen(trees[i]))) return TEXT("%d%s", i, path + strlen(trees[i]));
    return path && *path == '/' ? NULL : path;
}

// Links and folders are made only inside the trees.
static bool is_inside(char *path) {
    char *folder = realpath(dirname(strdup(real(path))), NULL);
    return folder ? shown(folder) != NULL : getcwd(NULL, 0) != NULL;
}

static int kind_of(int result, struct stat *status) {
    return result ? result : (int)(status->st_mode & S_IFMT) + (S_ISDIR(status->st_mode) ? 0 : (int)status->st_nlink);
}

static int open_and_look(char *path, int flags) {
    struct stat status;
    int file = open(path, flags, 0600), result = file < 0 ? -1 : kind_of(fstat(file, &status), &status);
    return file < 0 ? -1 : close(file) + result;
}

static void step(void) {
    static const int flags[] = {O_RDONLY, O_RDWR, O_RDWR | O_CREAT, O_WRONLY | O_CREAT | O_EXCL, O_DIRECTORY, O_NOFOLLOW,
                                O_PATH, O_PATH | O_NOFOLLOW, O_PATH | O_DIRECTORY, O_CREAT | O_NOFOLLOW};
    char *path = random_path(false), *other = random_path(false), *target = random_path(true), text[PAGE] = "";
    int call = random() % 15, variant = random() % COUNT(flags), result = 0;
    struct stat status;
    if (call < 8 && !(is_inside(path) && is_inside(other))) return;
    switch (call) {
    case 0: case 1: case 2: result = mkdir(real(path), 0700); break;
    case 3: result = symlink(real(target), real(path)), other = target; break;
    case 4: result = variant < 5 ? unlink(real(path)) : rmdir(real(path)); break;
    case 5: case 6: result = renameat2(AT_FDCWD, real(path), AT_FDCWD, real(other), variant % 3); break;
    case 7: result = linkat(AT_FDCWD, real(path), AT_FDCWD, real(other), variant % 2 ? AT_SYMLINK_FOLLOW : 0); break;
    case 8: case 9: result = open_and_look(real(path), flags[variant]); break;
    case 10: result = kind_of(fstatat(AT_FDCWD, real(path), &status, variant % 2 ? AT_SYMLINK_NOFOLLOW : 0), &status); break;
    case 11: result = access(real(path), variant % 2 ? F_OK : R_OK | W_OK); break;
    case 12: result = readlink(real(path), text, sizeof text) < 0 ? -1 : 0; break;
    case 13: if (shown(realpath(real(path), NULL))) result = chdir(real(path)); break;
    case 14: if (!getcwd(text, sizeof text)) OK(chdir(trees[variant % 2])); break;
    }
    printf("%d.%d %s %s: %#o %s\n", call, variant, path, other, result, result < 0 ? strerror(errno) : shown(text));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) { return OK(remove(path)); }

int main(void) {
    char *start = getcwd(NULL, 0);
    for (int round = 0; round < ROUNDS; round++) {
        srandom(round + 1);
        for (int i = 0; i < 2; i++) {
            CHECK(trees[i] = tops[i] = mkdtemp(TEXT("%s/holm-XXXXXX", i ? "/dev/shm" : start)));
            for (int level = 0; level < 6; level++) OK(mkdir(trees[i] = TEXT("%s/padding", trees[i]), 0700));
        }
        OK(chdir(trees[round % 2]));
        for (int i = 0; i < STEPS; i++) step();
        OK(chdir(start));
        for (int i = 0; i < 2; i++) OK(nftw(tops[i], remove_entry, 16, FTW_DEPTH | FTW_PHYS));
    }
}
