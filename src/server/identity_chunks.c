/* Who the process is and what the server can do: HELO, FEAT, APNM and the choice of process. */
#include "protocol/ddm_basic.h"
#include "protocol/ddm_extension.h"
#include "server/chunks.h"
#include "server/session.h"

int handle_hello(struct exchange *exchange)
{
    const struct process *process = exchange->process;
    ddm_put_hello(exchange_reply(exchange, "HELO"), process->pid, PACKAGE_STRING, process->name);
    return 0;
}

int handle_features(struct exchange *exchange)
{
    static const char *const features[] = {"hprof-heap-dump", "hprof-heap-dump-streaming",
                                           DDM_EXTENSION_FEATURE};
    ddm_put_features(exchange_reply(exchange, "FEAT"), features, COUNT_OF(features));
    return 0;
}

int announce_name(struct exchange *exchange)
{
    ddm_put_app_name(exchange_event(exchange, "APNM"), exchange->process->name);
    return 0;
}

int handle_select(struct exchange *exchange)
{
    return session_select(exchange, cursor_u32(&exchange->payload));
}
