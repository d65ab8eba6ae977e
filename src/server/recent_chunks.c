/* Recent allocations: REAE, REAQ and REAL. Recording belongs to the process, not to the session. */
#include "profile/recent_chunk.h"
#include "server/chunks.h"

static bool is_recording(const struct exchange *exchange)
{
    return ledger_capacity(exchange->process->reader, LIST_RECENT) > 0;
}

int handle_recent_enable(struct exchange *exchange)
{
    bool wanted = cursor_u8(&exchange->payload);
    if (wanted != is_recording(exchange))
        ledger_set_capacity(exchange->process->reader, LIST_RECENT, wanted ? DEFAULT_RECENT : 0);
    return 0;
}

int handle_recent_query(struct exchange *exchange)
{
    buffer_u8(exchange_reply(exchange, "REAQ"), is_recording(exchange));
    return 0;
}

int handle_recent_list(struct exchange *exchange)
{
    struct profile *profile = profile_new();
    if (!profile)
        return error_no_memory(&exchange->error);
    const struct profile_request request = {.parts = PART_RECENT};
    int result = process_gather(exchange->process, &request, profile, &exchange->error);
    if (result == 0 && recent_chunk_write(exchange_reply(exchange, "REAL"), profile,
                                          &profile->processes.items[0], LIST_RECENT))
        exchange_note_clamp(exchange, "a size or a table of names in REAL");
    profile_free(profile);
    return result;
}
