/* Plays the peer of code that runs on an event loop. */
#include "fuzz.h"

#include <event2/event.h>
#include <sys/socket.h>

enum {
    READ_BYTES = 16 << 10
};

struct event_base *fuzz_loop(void)
{
    static struct event_base *base;
    REQUIRE(base || (base = event_base_new()));
    return base;
}

void fuzz_turn(int fd, struct buffer *replies, int flags)
{
    ssize_t size;
    event_base_loop(fuzz_loop(), flags);
    while (buffer_reserve(replies, READ_BYTES) &&
           (size = recv(fd, replies->data + replies->size, READ_BYTES, MSG_DONTWAIT)) > 0)
        replies->size += size;
}

void fuzz_converse(int fd, const uint8_t *data, size_t size, struct buffer *replies)
{
    struct cursor input = cursor_over(data, size);
    size_t piece = cursor_u8(&input);
    while (cursor_left(&input)) {
        size_t count = piece ? MIN(piece, cursor_left(&input)) : cursor_left(&input);
        if (send(fd, cursor_take(&input, count), count, MSG_DONTWAIT) != (ssize_t)count)
            break;
        fuzz_turn(fd, replies, EVLOOP_NONBLOCK);
    }
}
