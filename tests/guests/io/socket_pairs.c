// A socket pair carries bytes or whole messages both ways, and tells each end when the other shuts down or closes.
// also: musl
#include "check.h"
#include <sys/socket.h>

static int events_of(int descriptor) {
    struct pollfd entry = {descriptor, POLLIN | POLLOUT | POLLRDHUP, 0};
    OK(poll(&entry, 1, 0));
    return entry.revents;
}

static void bytes(void) {
    int ends[2], kind;
    char text[8] = "", *big = map(MIB);
    struct sockaddr name;
    socklen_t length = sizeof name;
    struct stat status;
    OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    OK(fstat(ends[0], &status)), OK(getsockname(ends[0], &name, &length));
    CHECK(S_ISSOCK(status.st_mode) && name.sa_family == AF_UNIX && length == 2 && fcntl(ends[1], F_GETFD) == FD_CLOEXEC);
    OK(getsockopt(ends[0], SOL_SOCKET, SO_TYPE, &kind, &(socklen_t){sizeof kind}));
    EQ(kind, SOCK_STREAM);
    FAILS(recv(ends[0], text, 1, MSG_DONTWAIT), EAGAIN);
    PUT(ends[0], "one"), PUT(ends[0], "two"), PUT(ends[1], "back");
    EQ(recv(ends[1], text, 2, MSG_PEEK), 2);
    GET(ends[1], "onetwo"), GET(ends[0], "back");

    pid_t child = CHILD(EQ(send(ends[0], memset(big, 7, MIB), MIB, 0), MIB); OK(shutdown(ends[0], SHUT_WR)));
    EQ(recv(ends[1], big, MIB, MSG_WAITALL), MIB);
    CHECK(is_all(big, 7, MIB));
    GET(ends[1], "");
    EQ(end_of(child), 0);
    EQ(events_of(ends[1]), POLLIN | POLLOUT | POLLRDHUP);
    FAILS(send(ends[0], "x", 1, MSG_NOSIGNAL), EPIPE);
    PUT(ends[1], "unread");
    OK(close(ends[0]));
    EQ(events_of(ends[1]), POLLIN | POLLOUT | POLLRDHUP | POLLHUP | POLLERR);
    FAILS(read(ends[1], text, 1), ECONNRESET);
    GET(ends[1], "");
    EQ(end_of(CHILD(send(ends[1], "x", 1, 0))), -SIGPIPE);
}

static void messages(int kind) {
    int ends[2];
    char text[8] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){text, 2}, .msg_iovlen = 1};
    OK(socketpair(AF_UNIX, kind | SOCK_NONBLOCK, 0, ends));
    PUT(ends[0], "one"), PUT(ends[0], "longer"), PUT(ends[0], ""), PUT(ends[0], "last");
    GET(ends[1], "one");
    EQ(recv(ends[1], text, 1, MSG_PEEK | MSG_TRUNC), 6);
    EQ(recvmsg(ends[1], &message, 0), 2);
    EQ(message.msg_flags, MSG_TRUNC);
    GET(ends[1], "");
    FAILS(send(ends[0], map(16 * MIB), 16 * MIB, 0), EMSGSIZE);
    OK(close(ends[0]));
    GET(ends[1], "last");
    if (kind == SOCK_DGRAM) FAILS(read(ends[1], text, 1), EAGAIN);
    else GET(ends[1], "");
    FAILS(send(ends[1], "x", 1, MSG_NOSIGNAL), kind == SOCK_DGRAM ? ECONNREFUSED : EPIPE);
}

int main(void) {
    bytes(), messages(SOCK_SEQPACKET), messages(SOCK_DGRAM);
    FAILS(shutdown(OK(open("/dev/null", O_RDONLY)), SHUT_RD), ENOTSOCK);
}
