/* The runtime's end of a visit_stream. */
#pragma once

#include "api/library.h"

/* Calls `visit` and streams what it gives. If the server stops reading, the rest is dropped. */
void visitor_run(struct visit_stream *stream,
                 void (*visit)(void *context, struct heapwire_visitor *visitor), void *context);
