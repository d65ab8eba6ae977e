/* A tiny service with a slow leak, which docs/guide.md tracks down.
 * It reads one request a line, "USER PAGE", and answers each with a line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CACHE_SLOTS = 256,
    PAGE_BYTES = 32 * 1024,
    HEADER_BYTES = 512,
};

struct request {
    char user[32];
    unsigned page;
    char *headers;
};

static char *cache[CACHE_SLOTS];

static void *xcalloc(size_t size)
{
    void *block = calloc(1, size);
    if (!block)
        abort();
    return block;
}

static struct request *parse_request(const char *line)
{
    struct request *request = xcalloc(sizeof *request);
    request->headers = xcalloc(HEADER_BYTES);
    size_t length = strcspn(line, " \n");
    snprintf(request->user, sizeof request->user, "%.*s", (int)length, line);
    request->page = strtoul(line + length, NULL, 10);
    snprintf(request->headers, HEADER_BYTES, "From: %s", request->user);
    return request;
}

static void free_request(struct request *request)
{
    free(request->headers);
    free(request);
}

static const char *render_page(unsigned page)
{
    char **slot = &cache[page % CACHE_SLOTS];
    if (!*slot)
        *slot = xcalloc(PAGE_BYTES);
    memset(*slot, 0, PAGE_BYTES);
    snprintf(*slot, PAGE_BYTES, "page %u", page);
    return *slot;
}

static void handle(const char *line)
{
    struct request *request = parse_request(line);
    if (strcmp(request->user, "guest") == 0) {
        puts("403 please log in");
        return;
    }
    printf("200 %s\n", render_page(request->page));
    free_request(request);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char line[256]; fgets(line, sizeof line, stdin);)
        handle(line);
    return 0;
}
