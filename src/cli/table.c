#include "cli/table.h"

#include "base/text.h"

#include <sys/ioctl.h>

enum {
    MAX_COLUMNS = 16,
    GAP = 2,
    NARROWEST_CUT = 24,
    KEPT_ENDING = 32 /* columns at the end of a cut cell, where a site has its file and line */
};

struct layout {
    size_t count;
    struct column {
        char heading[48];
        bool right;
        size_t width;
    } columns[MAX_COLUMNS];
    bool has_headings;
    size_t last_room; /* for the last column */
};

void table_cell(struct table *table, const char *format, ...)
{
    must(vec_push(&table->cells, (struct table_cell){.offset = table->texts.size}));
    va_list arguments;
    va_start(arguments, format);
    put_safe_format(&table->texts, format, arguments);
    va_end(arguments);
    buffer_u8(&table->texts, 0);
    must(!table->texts.failed);
}

void table_style(struct table *table, enum style style)
{
    vec_last(&table->cells)->style = style;
}

static const char *cell_text(const struct table *table, size_t cell)
{
    return (const char *)table->texts.data + table->cells.items[cell].offset;
}

static void read_columns(struct layout *layout, const char *description)
{
    do {
        struct column *column = &layout->columns[layout->count++];
        column->right = *description == '>';
        description += column->right;
        int length = (int)strcspn(description, "|");
        snprintf(column->heading, sizeof column->heading, "%.*s", length, description);
        column->width = text_width(column->heading);
        layout->has_headings |= length > 0;
        description += length;
    } while (*description++ && layout->count < MAX_COLUMNS);
}

static void lay_out(struct layout *layout, const struct table *table, FILE *out)
{
    read_columns(layout, table->columns);
    for (size_t cell = 0; cell < table->cells.count; cell++) {
        size_t width = text_width(cell_text(table, cell));
        struct column *column = &layout->columns[cell % layout->count];
        column->width = MAX(column->width, width);
    }

    size_t used = (size_t)table->indent;
    for (size_t i = 0; i + 1 < layout->count; i++)
        used += layout->columns[i].width + GAP;
    struct winsize window;
    bool cuts = is_terminal(out) && ioctl(fileno(out), TIOCGWINSZ, &window) == 0 &&
                window.ws_col >= used + NARROWEST_CUT;
    layout->last_room = cuts ? window.ws_col - used : SIZE_MAX;
}

static void print_cut(FILE *out, enum style style, const char *text, size_t width, size_t room)
{
    size_t ending = MIN(KEPT_ENDING, room / 2);
    print_text(out, style, "%.*s...%s", (int)text_fitting(text, room - ending - 4), text,
               text + text_fitting(text, width - ending));
}

/* `owed` is blank space that is printed only if something follows it. */
static void print_cell(FILE *out, const struct layout *layout, size_t index, const char *text,
                       enum style style, size_t *owed)
{
    const struct column *column = &layout->columns[index];
    size_t width = text_width(text), padding = column->width - width;
    *owed += column->right ? padding : 0;
    if (*text) {
        fprintf(out, "%*s", (int)*owed, "");
        *owed = 0;
    }
    if (index + 1 == layout->count && width > layout->last_room)
        print_cut(out, style, text, width, layout->last_room);
    else
        print_text(out, style, "%s", text);
    *owed += GAP + (column->right ? 0 : padding);
}

void table_print(struct table *table, FILE *out)
{
    struct layout layout = {0};
    lay_out(&layout, table, out);
    if (layout.has_headings) {
        size_t owed = (size_t)table->indent;
        for (size_t i = 0; i < layout.count; i++)
            print_cell(out, &layout, i, layout.columns[i].heading, STYLE_BOLD, &owed);
        fputc('\n', out);
    }
    for (size_t cell = 0, row = 0; cell < table->cells.count; row++) {
        size_t owed = (size_t)table->indent;
        for (size_t i = 0; i < layout.count && cell < table->cells.count; i++, cell++)
            print_cell(out, &layout, i, cell_text(table, cell), table->cells.items[cell].style,
                       &owed);
        fputc('\n', out);
        if (table->after_row)
            table->after_row(table->context, row, out);
    }
    buffer_free(&table->texts);
    vec_free(&table->cells);
}
