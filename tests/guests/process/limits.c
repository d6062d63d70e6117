// Resource limits are inherited and enforced. The first ones, the ids and the umask are the caller's.
#include "check.h"

static void limit(int resource, rlim_t soft) {
    struct rlimit both;
    OK(getrlimit(resource, &both));
    both.rlim_cur = soft;
    OK(setrlimit(resource, &both));
}

static void descriptors(void) {
    limit(RLIMIT_NOFILE, 20);
    for (int last = -1; last != 19;) last = OK(open("/dev/null", O_RDONLY));
    FAILS(open("/dev/null", O_RDONLY), EMFILE);
    FAILS(dup(0), EMFILE);
    FAILS(dup2(0, 20), EBADF);
    close(19);
    FAILS(pipe((int[2]){}), EMFILE);
    EQ(dup(0), 19);
}

static void file_size(void) {
    limit(RLIMIT_FSIZE, 6);
    mask(SIG_BLOCK, SIGXFSZ);
    int file = OK(open("file", O_WRONLY | O_CREAT, 0600));
    EQ(write(file, "0123456789", 10), 6);
    FAILS(write(file, "x", 1), EFBIG);
    CHECK(is_pending(SIGXFSZ));
}

static void address_space(void) {
    limit(RLIMIT_AS, 256 * MIB);
    FAILS(mmap(NULL, GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), ENOMEM);
    map(MIB);
}

int main(void) {
    struct rlimit both, old;
    int shown[] = {RLIMIT_NOFILE, RLIMIT_STACK, RLIMIT_CORE, RLIMIT_AS, RLIMIT_MEMLOCK, RLIMIT_FSIZE, RLIMIT_CPU};
    for (int i = 0; i < COUNT(shown); i++) {
        OK(getrlimit(shown[i], &both));
        printf("limit %d: %ld of %ld\n", shown[i], both.rlim_cur, both.rlim_max);
    }
    printf("uid %d %d, gid %d %d, umask %o\n", getuid(), geteuid(), getgid(), getegid(), umask(022));

    FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){50, 40}), EINVAL);
    FAILS(getrlimit(99, &both), EINVAL);
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 200}));
    pid_t child = CHILD(UNTIL(getrlimit(RLIMIT_NOFILE, &both) == 0 && both.rlim_cur == 60));
    OK(prlimit(child, RLIMIT_NOFILE, &(struct rlimit){60, 200}, &old));
    CHECK(old.rlim_cur == 100 && old.rlim_max == 200);
    EQ(end_of(child), 0);
    CHILD_PASSES(descriptors());
    CHILD_PASSES(file_size());
    CHILD_PASSES(address_space());
}
