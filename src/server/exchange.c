#include "server/exchange.h"

#include "protocol/ddm_basic.h"
#include "protocol/ddm_extension.h"

#include <stdatomic.h>

static void end_packet(struct exchange *exchange)
{
    if (exchange->writing == PACKET_CHUNK)
        ddm_end(&exchange->output, exchange->packet_start);
    else if (exchange->writing == PACKET_PLAIN)
        jdwp_end(&exchange->output, exchange->packet_start);
    exchange->writing = PACKET_NONE;
}

static void begin_packet(struct exchange *exchange, enum packet_kind kind, bool is_reply)
{
    end_packet(exchange);
    exchange->writing = kind;
    exchange->packet_start = exchange->output.size;
    if (is_reply) {
        exchange->reply_start = exchange->packet_start;
        exchange->replied = true;
    }
}

struct buffer *exchange_reply(struct exchange *exchange, const char *type)
{
    begin_packet(exchange, PACKET_CHUNK, true);
    ddm_begin(&exchange->output, exchange->id, true, type);
    return &exchange->output;
}

struct buffer *exchange_event(struct exchange *exchange, const char *type)
{
    /* Nobody answers an event, but relays tell packets apart by id. Clients count from 1 or from
     * 0x40000000, so ours keep to the range between. */
    static _Atomic uint32_t events;
    uint32_t id = 0x10000000 | (atomic_fetch_add(&events, 1) & 0x0FFFFFFF);
    begin_packet(exchange, PACKET_CHUNK, false);
    ddm_begin(&exchange->output, id, false, type);
    return &exchange->output;
}

struct buffer *exchange_plain_reply(struct exchange *exchange, enum jdwp_error code)
{
    begin_packet(exchange, PACKET_PLAIN, true);
    jdwp_begin(&exchange->output,
               &(struct jdwp_header){.id = exchange->id, .is_reply = true, .error = code});
    return &exchange->output;
}

void exchange_reply_stream(struct exchange *exchange, const char *type, uint64_t size,
                           struct reply_source source)
{
    exchange_reply(exchange, type);
    ddm_set_payload_size(&exchange->output, exchange->reply_start, size);
    exchange->writing = PACKET_NONE;
    exchange->source = source;
    exchange->source_left = size;
}

void exchange_reply_in_pieces(struct exchange *exchange, uint64_t size, struct reply_source source)
{
    exchange->source = source;
    exchange->source_left = size;
    exchange->in_pieces = true;
}

void exchange_release_source(struct exchange *exchange)
{
    if (exchange->source.release)
        exchange->source.release(exchange->source.context);
    exchange->source = (struct reply_source){0};
    exchange->source_left = 0;
}

bool exchange_refill(struct exchange *exchange)
{
    struct buffer *output = &exchange->output;
    if (exchange->in_pieces)
        exchange_event(exchange, DDM_PIECE);
    size_t start = output->size;
    int result = exchange->source.fill(exchange->source.context, output);
    size_t size = output->size - start;
    if (result < 0 || !size || size > exchange->source_left)
        return false;
    exchange->source_left -= size;
    if (!exchange->source_left) {
        exchange_release_source(exchange);
        if (exchange->in_pieces)
            exchange_plain_reply(exchange, JDWP_OK);
    }
    end_packet(exchange);
    return !output->failed;
}

void exchange_note_clamp(struct exchange *exchange, const char *what)
{
    exchange->clamped = what;
}

/* Keeps the events that were complete, because the handler's state says that they were sent. */
static void replace_with_failure(struct exchange *exchange)
{
    struct buffer *output = &exchange->output;
    exchange_release_source(exchange);
    if (output->failed)
        buffer_free(output);
    else if (exchange->replied)
        output->size = exchange->reply_start;
    else if (exchange->writing != PACKET_NONE)
        output->size = exchange->packet_start;
    exchange->writing = PACKET_NONE;

    if (exchange->kind == EXCHANGE_CHUNK)
        ddm_put_failure(exchange_reply(exchange, "FAIL"), exchange->error.text);
    else if (exchange->kind == EXCHANGE_PLAIN)
        exchange_plain_reply(exchange,
                             exchange->payload.failed ? JDWP_ILLEGAL_ARGUMENT : JDWP_INTERNAL);
}

bool exchange_conclude(struct exchange *exchange, int result)
{
    struct buffer *output = &exchange->output;
    if (exchange->payload.failed)
        result = error_set(&exchange->error, EINVAL, "the request is too short");
    else if (result >= 0 && output->failed)
        result = error_no_memory(&exchange->error);
    else if (result >= 0 && exchange->writing != PACKET_NONE &&
             output->size - exchange->packet_start > JDWP_MAX_PACKET)
        result = error_set(&exchange->error, EFBIG, "the reply does not fit a packet of 512 MiB");

    if (result < 0) {
        replace_with_failure(exchange);
    } else if (!exchange->source_left) {
        exchange_release_source(exchange);
        if (!exchange->replied && exchange->kind != EXCHANGE_EVENTS)
            exchange_plain_reply(exchange, JDWP_OK);
    }
    end_packet(exchange);
    return !output->failed;
}
