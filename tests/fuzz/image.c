/* A file that a host is about to run, whose headers the preload reads from inside that host. */
#include "fuzz.h"

#include "preload/image.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>

static void run_image(const uint8_t *data, size_t size)
{
    /* Without slashes, a "#!" line cannot lead out of the fuzzer's folder. */
    struct buffer file = {0};
    for (size_t i = 0; i < size; i++)
        buffer_u8(&file, data[0] == '#' && data[i] == '/' ? '_' : data[i]);
    const char *path = fuzz_file(file.data, size);
    buffer_free(&file);

    errno = EDOM;
    enum obstacle obstacle = image_obstacle(AT_FDCWD, path);
    REQUIRE(errno == EDOM && obstacle < OBSTACLES);
    bool is_elf = size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0;
    REQUIRE(is_elf || obstacle == OBSTACLE_NONE || data[0] == '#');
}

static void put_image_seeds(void)
{
    fuzz_text_seeds((const char *const[]){"#!sh -e\n", "#! \tenv python3\r\n", NULL});
    for (unsigned type = PT_LOAD; type <= PT_INTERP; type++) {
        const Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                                   .e_machine = EM_X86_64,
                                   .e_phoff = sizeof header,
                                   .e_phnum = 1};
        const Elf64_Phdr segment = {.p_type = type, .p_offset = sizeof header + sizeof segment};
        struct buffer seed = {0};
        buffer_put(&seed, &header, sizeof header);
        buffer_put(&seed, &segment, sizeof segment);
        buffer_put(&seed, "ld-musl", sizeof "ld-musl");
        fuzz_seed(&seed);
    }
}

const struct fuzz_target image_target = {"image", put_image_seeds, run_image};
