/* The payloads that a server sends, through every decoder, and the scripts that test them. */
#include "fuzz.h"

#include "base/input.h"
#include "client/script.h"
#include "profile/encoding.h"
#include "profile/recent_chunk.h"
#include "protocol/ddm_basic.h"
#include "protocol/ddm_extension.h"
#include "protocol/ddm_heap.h"
#include "protocol/ddm_threads.h"

static void put_hello(struct buffer *out)
{
    ddm_put_hello(out, 7, "heapwire", "d\U0001F600mo");
}

static void put_features(struct buffer *out)
{
    ddm_put_features(out, (const char *const[]){"hprof-heap-dump", DDM_EXTENSION_FEATURE}, 2);
}

static void put_name(struct buffer *out)
{
    ddm_put_app_name(out, "demo");
}

static void put_failure(struct buffer *out)
{
    ddm_put_failure(out, "no such chunk");
}

static void put_heap_info(struct buffer *out)
{
    const struct ddm_heap_info heaps[] = {{1, 5, DDM_NOW, 900, 600, 300, 3}, {.id = 2}};
    ddm_put_heap_infos(out, heaps, COUNT_OF(heaps));
}

static void put_yes(struct buffer *out)
{
    buffer_u8(out, 1);
}

static void put_recent(struct buffer *out)
{
    struct profile *profile = fuzz_sample_profile();
    recent_chunk_write(out, profile, profile->processes.items, LIST_RECENT);
    profile_free(profile);
}

static void put_profile(struct buffer *out)
{
    struct profile *profile = fuzz_sample_profile();
    profile_encode(profile, out);
    profile_free(profile);
}

static void put_thread_name(struct buffer *out)
{
    ddm_put_thread_name(out, 1, "main");
}

static void put_threads(struct buffer *out)
{
    ddm_put_thread_list(out, 1);
    ddm_put_thread(out, &(struct ddm_thread){.id = 1, .status = DDM_THREAD_RUNNING, .tid = 7});
}

static void put_stack(struct buffer *out)
{
    ddm_put_stack(out, (struct ddm_stack){1, 1});
    ddm_put_stack_frame(out, &(struct ddm_frame){"Ljava/lang/Thread;", "run", "Thread.java", 9});
}

static void put_segment(struct buffer *out)
{
    size_t place = ddm_put_segment(out, &(struct ddm_segment){.heap = 1, .unit_size = 8});
    ddm_put_stretch(out, DDM_RUN_OBJECT, 600);
    ddm_put_stretch(out, DDM_RUN_FREE, 4);
    ddm_set_segment_units(out, place, 604);
}

static void put_native_heap(struct buffer *out)
{
    static const char maps[] = "00400000-00409000 r-xp 00000000 00:00 0 /demo\n";
    ddm_put_native_heap(
        out, &(struct ddm_native_heap){64, 1, 2, .maps = cursor_over(maps, strlen(maps))});
    ddm_put_native_record(out, (struct ddm_native_record){32, 2}, (uint64_t[]){0x401234, 0}, 2);
}

static const struct {
    const char *type;
    void (*put)(struct buffer *out);
} payloads[] = {
    {"HPIF", put_heap_info},   {"HELO", put_hello},        {"FEAT", put_features},
    {"APNM", put_name},        {"FAIL", put_failure},      {"REAQ", put_yes},
    {"REAL", put_recent},      {DDM_PROFILE, put_profile}, {"THCR", put_thread_name},
    {"THST", put_threads},     {"STKL", put_stack},        {"HPSG", put_segment},
    {"NHGT", put_native_heap}, {"HPDS", put_name},         {"THDE", put_thread_name},
};

void fuzz_put_payload(struct buffer *out, const char *type)
{
    for (size_t i = 0; i < COUNT_OF(payloads); i++)
        if (strcmp(payloads[i].type, type) == 0)
            payloads[i].put(out);
}

static void run_chunks(const uint8_t *data, size_t size)
{
    struct ddm_chunk chunk;
    if (!ddm_take_chunk(&(struct cursor){.data = data, .size = size}, &chunk))
        return;
    struct description description = {0};
    struct buffer text = {0};
    describe_chunk(&chunk, &description);
    description_put(&text, &description);
    REQUIRE(text.size && !memchr(text.data, '\x1b', text.size));
    description_free(&description);
    buffer_free(&text);

    if (ddm_is(&chunk, "REAL")) {
        struct profile *profile = profile_new();
        struct profile_process *process = profile_add_process(profile);
        recent_chunk_read(chunk.payload, 1, profile, process, &(struct error){0});
        profile_free(profile);
    }
}

static void put_chunk_seeds(void)
{
    for (size_t i = 0; i < COUNT_OF(payloads); i++) {
        struct buffer seed = {0};
        buffer_put(&seed, payloads[i].type, DDM_TYPE_SIZE);
        buffer_u32(&seed, 0);
        payloads[i].put(&seed);
        buffer_set_u32(&seed, DDM_TYPE_SIZE, seed.size - DDM_TYPE_SIZE - sizeof(uint32_t));
        fuzz_seed(&seed);
    }
}

const struct fuzz_target chunks_target = {"chunks", put_chunk_seeds, run_chunks};

static void check_against_its_type(const struct statement *statement)
{
    struct buffer payload = {0};
    fuzz_put_payload(&payload, statement->type);
    struct ddm_chunk chunk = {.payload = cursor_over(payload.data, payload.size)};
    memcpy(chunk.type, statement->type, DDM_TYPE_SIZE);
    struct error error = {""};
    REQUIRE(statement_check(statement, &chunk, &error) == 0 || *error.text);
    buffer_free(&payload);
}

static void run_script(const uint8_t *data, size_t size)
{
    struct line_reader reader;
    struct error error;
    REQUIRE(line_reader_open(&reader, fuzz_file(data, size), &error) == 0);
    for (char *line; line_reader_next(&reader, &line, &error) > 0;) {
        struct statement statement;
        if (statement_parse(line, &statement, &error) == 0 && statement.verb == VERB_EXPECT)
            check_against_its_type(&statement);
        statement_free(&statement);
    }
    line_reader_close(&reader);
}

static void put_script_seeds(void)
{
    fuzz_text_seeds((const char *const[]){
        "# who is it?\nHELO 00000001\nexpect HELO pid=7 vm=heapwire\n\nsleep 10ms\n",
        "\xEF\xBB\xBFhpif 01\r\nwait HPIF 5s\r\nexpect HPIF id=1 allocated_bytes>=1K size<2M\r\n",
        "REAE 0x01 # on\nexpect empty\nREAQ\nexpect REAQ 01\nexpect REAL size!=3 method~load\n",
        "ABCD de ad be ef\nexpect FAIL message=\"no such chunk\"\nexpect THST tid>0\n", NULL});
}

const struct fuzz_target script_target = {"script", put_script_seeds, run_script};
