// Opening a FIFO waits for the other end, unless told not to.
#include "folders.h"

static void test(void) {
    OK(mkfifo("fifo", 0666));
    EQ(status_of("fifo").st_mode, S_IFIFO | 0644);
    FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
    for (int late_reader = 0; late_reader < 2; late_reader++) {
        pid_t child = CHILD(sleep_ms(late_reader ? 0 : 3); create("fifo", "through", 0600));
        sleep_ms(late_reader ? 3 : 0);
        STREQ(contents("fifo"), "through");
        EQ(end_of(child), 0);
    }

    struct pollfd reader = {OK(open("fifo", O_RDONLY | O_NONBLOCK)), POLLIN, 0};
    EQ(poll(&reader, 1, 0), 0);
    GET(reader.fd, "");
    int writer = OK(open("fifo", O_WRONLY));
    FAILS(read(reader.fd, (char[1]){}, 1), EAGAIN);
    PUT(writer, "dropped");
    OK(close(writer));
    EQ(poll(&reader, 1, -1), 1);
    EQ(reader.revents, POLLIN | POLLHUP);
    OK(close(reader.fd));

    int both = OK(open("fifo", O_RDWR));
    PUT(both, "alone");
    GET(both, "alone");
}
