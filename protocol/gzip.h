/* The gzip container, whole buffers at a time. */
#pragma once

#include "protocol/bytes.h"

bool gzip_is_packed(const void *bytes, size_t size);

/* Appends one gzip member; out->failed tells if memory ran out. */
void gzip_pack(struct buffer *out, const void *bytes, size_t size);

/* Fills an empty buffer. Returns 0, -EBADMSG, -ENOMEM, or -EFBIG if `limit` bytes are too few. */
int gzip_unpack(struct buffer *out, const void *bytes, size_t size, size_t limit);
