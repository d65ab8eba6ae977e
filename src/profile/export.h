/* One heap in other tools' formats. These spell out every stack, so they write as they go. */
#pragma once

#include "base/output.h"
#include "profile/select.h"

/* "main;parse;grow 4096", one line for each chain of function names, for flame graph tools. */
int export_folded(const struct view *view, enum measure measure, struct output *output,
                  struct error *error);

/* A Perfetto trace with one heapprofd dump. */
int export_heapprofd(const struct view *view, struct output *output, struct error *error);
