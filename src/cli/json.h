/* The pieces that the JSON reports share. Each returns a new reference, for json_pack's "o". */
#pragma once

#include "profile/select.h"
#include "profile/stack.h"

#include <jansson.h>

/* From here on, running out of memory in Jansson ends the command, so no result needs a check. */
void json_start(void);

/* Jansson's integers are signed, so this stops at INT64_MAX. */
json_t *json_count(uint64_t count);
/* For text that may not be UTF-8. A profile's strings always are. */
json_t *json_text(const char *text);

/* {function, file, line, module, address, inlined}, without what is unknown */
json_t *json_place(const struct profile *profile, const struct place *place);
/* An array of places, innermost first. */
json_t *json_stack(const struct profile *profile, stack_id stack);
/* {site, file, line, type, stack}: add the figures to it. */
json_t *json_site(const struct profile *profile, stack_id stack, string_id type);
/* {pid, name, heap, estimated, notes}: how each report's object starts. */
json_t *json_view(const struct view *view);

/* Sets a member, taking over the value. */
void json_put(json_t *object, const char *key, json_t *value);
void json_put_count(json_t *object, const char *key, uint64_t count);
/* Leaves the member out if the string is empty. */
void json_put_string(json_t *object, const char *key, const struct profile *profile,
                     string_id string);
/* Sets live_bytes, peak_bytes and the other measures. */
void json_put_measures(json_t *object, const uint64_t values[MEASURES]);

/* An object's last member: an array that may be too long to hold as JSON values. */
struct json_rows {
    const char *key;
    size_t count;
    json_t *(*make)(const void *context, size_t row);
    const void *context;
};
/* Prints an object that is not empty, with the rows added, on stdout, and releases it. */
void json_print_rows(json_t *object, struct json_rows rows);

/* Prints the value on stdout and releases it. */
void json_print(json_t *value);
