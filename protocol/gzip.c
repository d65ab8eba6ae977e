#include "protocol/gzip.h"

#include <errno.h>
#include <libdeflate.h>
#include <sys/param.h>

enum {
    FASTEST_LEVEL = 1,
    TRAILER_SIZE_BYTES = 4,
    USUAL_RATIO = 64,
    HIGHEST_RATIO = 1032 /* that deflate can reach */
};

bool gzip_is_packed(const void *bytes, size_t size)
{
    return size >= 2 && memcmp(bytes, "\x1F\x8B", 2) == 0;
}

void gzip_pack(struct buffer *out, const void *bytes, size_t size)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
    size_t room = compressor ? libdeflate_gzip_compress_bound(compressor, size) : 0;
    if (compressor && buffer_reserve(out, room))
        out->size += libdeflate_gzip_compress(compressor, bytes, size, out->data + out->size, room);
    else
        out->failed = true;
    libdeflate_free_compressor(compressor);
}

/* Unpacks every member, or gives -EFBIG if they need more than `room`. */
static int unpack_into(struct buffer *out, struct cursor in, size_t room,
                       struct libdeflate_decompressor *decompressor)
{
    buffer_free(out);
    if (!buffer_reserve(out, room))
        return -ENOMEM;
    while (cursor_left(&in)) {
        size_t taken, made;
        enum libdeflate_result result =
            libdeflate_gzip_decompress_ex(decompressor, in.data + in.offset, cursor_left(&in),
                                          out->data + out->size, room - out->size, &taken, &made);
        if (result != LIBDEFLATE_SUCCESS)
            return result == LIBDEFLATE_INSUFFICIENT_SPACE ? -EFBIG : -EBADMSG;
        cursor_take(&in, taken);
        out->size += made;
    }
    return 0;
}

int gzip_unpack(struct buffer *out, const void *bytes, size_t size, size_t limit)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return -ENOMEM;
    /* The last bytes give the last member's size, unless the file was cut off. */
    struct cursor in = cursor_over(bytes, size), trailer = in;
    cursor_take(&trailer, size - TRAILER_SIZE_BYTES);
    size_t claimed = cursor_u32_le(&trailer);
    bool believable = claimed <= size * HIGHEST_RATIO;
    bool claims_too_much = believable && claimed >= limit;

    size_t room = believable && !claims_too_much ? MAX(claimed, size) : size * USUAL_RATIO;
    int result;
    while ((result = unpack_into(out, in, MIN(room, limit), decompressor)) == -EFBIG &&
           room < limit && !claims_too_much)
        room *= 8;
    libdeflate_free_decompressor(decompressor);
    return result;
}
