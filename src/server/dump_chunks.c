/* Answers the requests for a heap dump: DDM's HPDS and HPDU, and our own, which has no size limit.
 */
#include "server/chunks.h"

#include "base/units.h"
#include "inspect/graph/heap_dump.h"
#include "protocol/ddm_basic.h"
#include "protocol/ddm_extension.h"

enum {
    DUMP_FAILED = 1
};

static int fill(void *dump, struct buffer *out)
{
    return heap_dump_next(dump, out);
}

static void release(void *dump)
{
    heap_dump_free(dump);
}

/* After a FAIL, ddmlib would go on waiting for the dump. Only HPDU's result reaches its listeners,
 * and that has no room for a reason, so the reason goes first as an event. */
static int report_failure(struct exchange *exchange)
{
    ddm_put_failure(exchange_event(exchange, "FAIL"), exchange->error.text);
    buffer_u8(exchange_reply(exchange, "HPDU"), DUMP_FAILED);
    return 0;
}

int handle_dump_stream(struct exchange *exchange)
{
    struct heap_dump *dump;
    int result =
        heap_dump_new(exchange->process, &(struct dump_request){0}, &dump, &exchange->error);
    if (result < 0)
        return report_failure(exchange);

    uint64_t size = heap_dump_size(dump);
    if (size > DDM_MAX_PAYLOAD) {
        heap_dump_free(dump);
        error_describe(&exchange->error,
                       "a heap dump of %s does not fit in one packet; use heapwire dump",
                       format_size(size).text);
        return report_failure(exchange);
    }
    exchange_reply_stream(exchange, "HPDS", size, (struct reply_source){fill, release, dump});
    return 0;
}

int handle_dump_to_file(struct exchange *exchange)
{
    error_describe(&exchange->error, "heapwire never writes a file that a client names; send HPDS");
    return report_failure(exchange);
}

static int stream_dump(struct exchange *exchange, const struct dump_request *request)
{
    if (request->contents && !exchange->from_owner)
        return error_set(&exchange->error, EPERM,
                         "only the process's owner, connecting directly, may dump its contents");
    struct heap_dump *dump;
    int result = heap_dump_new(exchange->process, request, &dump, &exchange->error);
    if (result == 0)
        exchange_reply_in_pieces(exchange, heap_dump_size(dump),
                                 (struct reply_source){fill, release, dump});
    return result;
}

int handle_dump(struct exchange *exchange)
{
    struct ddm_dump_request asked = ddm_take_dump_request(&exchange->payload);
    struct dump_request request = {asked.heap, asked.android, asked.contents};
    int result = exchange->payload.failed ? 0 : stream_dump(exchange, &request);
    free(asked.heap);
    return result;
}
