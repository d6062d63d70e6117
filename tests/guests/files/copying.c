// The calls that copy inside the kernel move the right bytes and the right offsets.
#include "folders.h"
#include <sys/sendfile.h>

static void test(void) {
    create("from", "0123456789", 0600);
    int from = OK(open("from", O_RDONLY)), to = OK(open("to", O_WRONLY | O_CREAT, 0600)), ends[2];
    off_t at = 7;
    EQ(copy_file_range(from, NULL, to, NULL, 3, 0), 3);
    EQ(copy_file_range(from, &at, to, NULL, 100, 0), 3);
    EQ(copy_file_range(from, &at, to, NULL, 100, 0), 0);
    EQ(sendfile(to, from, NULL, 2), 2);
    STREQ(contents("to"), "01278934");
    OK(pipe(ends));
    at = 1;
    EQ(sendfile(ends[1], from, &at, 2), 2);
    EQ(at, 3);
    GET(ends[0], "12");
    GET(from, "56789");
}
