/* The fuzz targets, which share one libFuzzer program. `run` builds and drives it. */
#pragma once

#include "inspect/ledger_reader.h"
#include "protocol/bytes.h"

struct fuzz_target {
    const char *name;
    void (*put_seeds)(void); /* calls fuzz_seed for each */
    void (*run)(const uint8_t *data, size_t size);
};

/* Saves a seed and releases the buffer. */
void fuzz_seed(struct buffer *seed);
/* The list ends with NULL. */
void fuzz_text_seeds(const char *const *texts);

/* Unlike assert, it stays in every build. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* The input as a string, which the caller frees. */
char *fuzz_text(const uint8_t *data, size_t size);
/* The path of a file that holds the input until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* profiles.c: one that uses every table and list, and a pass through every report. */
struct profile *fuzz_sample_profile(void);
void fuzz_use_profile(const struct profile *profile);

/* chunks.c: appends a well-formed payload of a type that a server sends. */
void fuzz_put_payload(struct buffer *out, const char *type);

/* ledger.c: opens a ledger that the tracker has filled. NULL if it is refused. */
struct ledger_reader *fuzz_ledger_reader(void);

/* loop.c */
struct event_base *fuzz_loop(void);
/* Runs the loop with these flags, and appends what has come to `fd`. */
void fuzz_turn(int fd, struct buffer *replies, int flags);
/* Sends the input after its first byte, in pieces of that many bytes, or whole if it is zero. */
void fuzz_converse(int fd, const uint8_t *data, size_t size, struct buffer *replies);
