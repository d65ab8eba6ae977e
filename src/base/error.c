#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_describe(struct error *error, const char *format, ...)
{
    if (!error)
        return;
    struct error described;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.text, sizeof described.text, format, arguments);
    va_end(arguments);
    *error = described;
}
