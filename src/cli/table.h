/* Aligned columns of text, which is made safe for a terminal.
 *
 *     struct table table = {.columns = ">PID|NAME"};
 *     table_cell(&table, "%u", pid);
 *     table_cell(&table, "%s", name);
 *     table_print(&table, stdout);
 */
#pragma once

#include "cli/print.h"

struct table_cell {
    size_t offset;
    enum style style;
};

struct table {
    /* Headings between bars; ">" aligns a column to the right. With no words there is no heading.
     */
    const char *columns;
    int indent;
    /* If set, called after each row is printed, to put a stack or other lines under it. */
    void (*after_row)(void *context, size_t row, FILE *out);
    void *context;

    struct buffer texts;
    VEC(struct table_cell) cells;
};

/* Cells fill each row from the left. */
void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2);
/* Applies to the cell just added. */
void table_style(struct table *table, enum style style);

/* Prints and releases the table. On a terminal, the last column is cut to fit. */
void table_print(struct table *table, FILE *out);
