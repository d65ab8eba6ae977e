/* Saved files depend on these numbers: never change or reuse one. A new field takes a new number,
 * must mean "not known" when it is zero, and needs no new format version. */
#include "profile/schema.h"

#define MEMBER(name) (((SUBJECT *)NULL)->name)
#define AT(id, field_kind, name)                                                                   \
    .number = (id), .kind = (field_kind), .offset = offsetof(SUBJECT, name)
#define ONE(id, kind, name) AT(id, kind, name), .width = sizeof MEMBER(name), .count = 1

#define NUMBER(id, name) ONE(id, FIELD_NUMBER, name)
#define STRING(id, name) ONE(id, FIELD_STRING, name)
#define STACK(id, name) ONE(id, FIELD_STACK, name)
#define ARRAY(id, name)                                                                            \
    AT(id, FIELD_NUMBER, name), .width = sizeof *MEMBER(name), .count = COUNT_OF(MEMBER(name))
#define PART(id, name, of) AT(id, FIELD_PART, name), .schema = &(of)
#define LIST(id, name, of) AT(id, FIELD_LIST, name), .schema = &(of)
#define TABLE(id, name, of) AT(id, FIELD_TABLE, name), .schema = &(of)

// clang-format off
#define SCHEMA(...) {sizeof(SUBJECT), (const struct field[]){__VA_ARGS__ {0}}}

#define SUBJECT struct profile_module
static const struct schema module = SCHEMA(
    {STRING(2, path)},
    {STRING(3, build_id)},
    {NUMBER(4, bias)},
    {NUMBER(5, start)},
    {NUMBER(6, end)},
);
#undef SUBJECT

#define SUBJECT struct profile_line
static const struct schema line = SCHEMA(
    {STRING(2, function)},
    {STRING(3, file)},
    {NUMBER(4, line)},
);
#undef SUBJECT

#define SUBJECT struct profile_frame
static const struct schema frame = SCHEMA(
    {ONE(2, FIELD_MODULE, module)},
    {NUMBER(3, first_line), .rising = true},
    {NUMBER(4, line_count)},
    {NUMBER(5, address)},
);
#undef SUBJECT

#define SUBJECT struct profile_node
static const struct schema node = SCHEMA(
    {NUMBER(2, parent), .rising = true},
    {ONE(3, FIELD_FRAME, frame)},
);
#undef SUBJECT

#define SUBJECT struct profile_site
static const struct schema site = SCHEMA(
    {STACK(2, stack), .rising = true},
    {STRING(3, type)},
    {NUMBER(4, values[MEASURE_LIVE])},
    {NUMBER(5, values[MEASURE_PEAK])},
    {NUMBER(6, values[MEASURE_TOTAL])},
    {NUMBER(7, values[MEASURE_COUNT])},
    {NUMBER(8, values[MEASURE_TEMPORARY])},
    {NUMBER(9, values[MEASURE_LIVE_OBJECTS])},
);
#undef SUBJECT

#define SUBJECT struct profile_sampling
static const struct schema sampling = SCHEMA(
    {NUMBER(1, mode), .maximum = HEAP_OFF},
    {NUMBER(2, interval)},
    {NUMBER(3, samples)},
    {NUMBER(4, samples_freed)},
    {NUMBER(5, interval_sum)},
    {NUMBER(6, depth_sum)},
);
#undef SUBJECT

#define SUBJECT struct profile_leak
static const struct schema leak = SCHEMA(
    {STACK(2, stack)},
    {STRING(3, type)},
    {STACK(4, owner)},
    {NUMBER(5, direct_objects)},
    {NUMBER(6, direct_bytes)},
    {NUMBER(7, indirect_objects)},
    {NUMBER(8, indirect_bytes)},
);
#undef SUBJECT

#define SUBJECT struct profile_retainer
static const struct schema retainer = SCHEMA(
    {NUMBER(2, parent)},
    {STRING(3, label)},
    {STRING(4, path)},
    {STACK(5, stack)},
    {STRING(6, type)},
    {NUMBER(7, objects)},
    {NUMBER(8, bytes)},
    {NUMBER(9, retained_objects)},
    {NUMBER(10, retained_bytes)},
    {NUMBER(11, chain_length)},
);
#undef SUBJECT

#define SUBJECT struct profile_heap
static const struct schema heap = SCHEMA(
    {NUMBER(1, id)},
    {STRING(2, name)},
    {NUMBER(3, backing), .maximum = BACKED_BY_MMAP},
    {NUMBER(4, estimated)},
    {ARRAY(5, totals)},
    {NUMBER(6, peak_error)},
    {ARRAY(7, size_counts)},
    {PART(8, sampling, sampling)},
    {TABLE(9, sites, site)},
    {NUMBER(10, scanned)},
    {STRING(11, scan_problem)},
    {NUMBER(12, scan_pause)},
    {NUMBER(13, suppressed_objects)},
    {NUMBER(14, suppressed_bytes)},
    {TABLE(15, leaks, leak)},
    {TABLE(16, retainers, retainer)},
);
#undef SUBJECT

#define SUBJECT struct profile_record
static const struct schema record = SCHEMA(
    {NUMBER(2, size)},
    {STACK(3, stack)},
    {STRING(4, type)},
    {NUMBER(5, heap)},
    {NUMBER(6, thread)},
);
#undef SUBJECT

#define SUBJECT struct profile_list
static const struct schema list = SCHEMA(
    {NUMBER(1, capacity)},
    {TABLE(2, records, record)},
);
#undef SUBJECT

#define SUBJECT struct profile_thread
static const struct schema thread = SCHEMA(
    {NUMBER(2, id)},
    {NUMBER(3, tid)},
    {STRING(4, name)},
    {NUMBER(5, state), .maximum = UINT8_MAX},
    {NUMBER(6, user_ticks)},
    {NUMBER(7, system_ticks)},
    {NUMBER(8, allocations)},
    {NUMBER(9, allocated_bytes)},
    {STACK(10, stack)},
);
#undef SUBJECT

#define SUBJECT struct profile_point
static const struct schema point = SCHEMA(
    {NUMBER(2, time), .rising = true},
    {NUMBER(3, heap_bytes), .rising = true},
    {NUMBER(4, rss_bytes), .rising = true},
);
#undef SUBJECT

#define SUBJECT struct profile_share
static const struct schema share = SCHEMA(
    {STRING(2, name)},
    {NUMBER(3, bytes)},
);
#undef SUBJECT

#define SUBJECT struct profile_spread
static const struct schema spread = SCHEMA(
    {NUMBER(1, count)},
    {NUMBER(2, sum)},
    {NUMBER(3, minimum)},
    {NUMBER(4, maximum)},
    {ARRAY(5, classes)},
);
#undef SUBJECT

#define SUBJECT struct profile_collector
static const struct schema collector = SCHEMA(
    {STRING(1, name)},
    {PART(2, pauses, spread)},
    {PART(3, resident, spread)},
);
#undef SUBJECT

#define SUBJECT struct profile_process
const struct schema process_schema = SCHEMA(
    {NUMBER(1, pid)},
    {NUMBER(2, parent_pid)},
    {STRING(3, name)},
    {STRING(4, command)},
    {NUMBER(5, state), .maximum = PROCESS_REPLACED},
    {NUMBER(6, status)},
    {NUMBER(7, forked)},
    {NUMBER(8, merged)},
    {NUMBER(9, lower_bound)},
    {STRING(10, problem)},
    {NUMBER(11, start_time)},
    {NUMBER(12, duration)},
    {NUMBER(13, rss_bytes)},
    {NUMBER(14, peak_rss_bytes)},
    {ARRAY(15, losses)},
    {PART(16, lists[LIST_RECENT], list)},
    {PART(17, lists[LIST_RECENT_GARBAGE], list)},
    {PART(18, lists[LIST_FREQUENT_GARBAGE], list)},
    {LIST(19, heaps, heap)},
    {TABLE(20, threads, thread)},
    {TABLE(21, timeline, point)},
    {TABLE(22, residency, share)},
    {LIST(23, collectors, collector)},
);
#undef SUBJECT

#define SUBJECT struct profile
const struct schema profile_schema = SCHEMA(
    {TABLE(2, modules, module)},
    {TABLE(3, lines, line)},
    {TABLE(4, frames, frame)},
    {TABLE(5, nodes, node)},
    {LIST(6, processes, process_schema)},
);
#undef SUBJECT
// clang-format on

typedef bool column_visitor(void *context, const struct column *column);

static bool each_in_field(const struct field *field, void *object, column_visitor *visit,
                          void *context)
{
    void *member = (char *)object + field->offset;
    const struct rows *rows = member;
    bool fine = true;
    if (field->kind == FIELD_PART) {
        fine = schema_each_reference(field->schema, member, visit, context);
    } else if (field->kind == FIELD_LIST) {
        for (size_t i = 0; fine && i < rows->count; i++)
            fine = schema_each_reference(field->schema, rows->items + i * field->schema->size,
                                         visit, context);
    } else if (field->kind == FIELD_TABLE) {
        for (const struct field *in = field->schema->fields; fine && rows->count && in->number;
             in++) {
            struct column column = column_of_table(in, rows, field->schema);
            fine = in->kind == FIELD_NUMBER || visit(context, &column);
        }
    } else if (field->kind != FIELD_NUMBER) {
        struct column column = column_of_struct(field, object);
        fine = visit(context, &column);
    }
    return fine;
}

bool schema_each_reference(const struct schema *schema, void *object, column_visitor *visit,
                           void *context)
{
    for (const struct field *field = schema->fields; field->number; field++)
        if (!each_in_field(field, object, visit, context))
            return false;
    return true;
}
