/* A Lua 5.4 interpreter whose heap shows in heapwire, with Lua's own types, functions and lines.
 *
 *     cc host.c -o host $(pkg-config --cflags --libs heapwire lua5.4)
 *     ./host sessions.lua         # press Enter to end it
 *     heapwire top host           # meanwhile, in another terminal
 *
 * A second argument names a profile to save when the script ends. */
#include <heapwire.h>
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_FRAMES = 64,
    INSTRUCTIONS_PER_HOOK = 1000,
};

static struct heapwire_heap *heap;
static struct heapwire_collector *collector;
static int types[LUA_NUMTYPES];
static lua_State *running; /* the allocator is not told which coroutine calls it */

static int frame_of(const lua_Debug *call)
{
    const char *name = call->name ? call->name : *call->what == 'm' ? "main chunk" : "function";
    return heapwire_frame(name, *call->what == 'C' ? NULL : call->short_src, call->currentline);
}

static size_t walk_stack(int frames[MAX_FRAMES])
{
    lua_Debug call;
    int level = 0;
    for (; running && level < MAX_FRAMES && lua_getstack(running, level, &call); level++) {
        lua_getinfo(running, "Sln", &call);
        frames[level] = frame_of(&call);
    }
    return level;
}

static void *release(char *block, size_t size)
{
    if (block && (uintptr_t)running - (uintptr_t)block < size)
        running = NULL;
    heapwire_freed(heap, block);
    free(block);
    return NULL;
}

/* For a new block, Lua passes the type of the object in `old_size`. */
static void *allocate(void *unused, void *old_block, size_t old_size, size_t size)
{
    (void)unused;
    if (size == 0)
        return release(old_block, old_size);

    int frames[MAX_FRAMES];
    struct heapwire_allocation allocation = {.size = size, .frames = frames};
    bool wanted = heapwire_wants(heap, size);
    if (!old_block && old_size < LUA_NUMTYPES)
        allocation.type = types[old_size];
    /* The block to resize may be the stack itself, which after 5.4.4 cannot be walked just then. */
    if (wanted && (!old_block || LUA_VERSION_RELEASE_NUM <= 50404))
        allocation.frame_count = walk_stack(frames);

    heapwire_freed(heap, old_block);
    void *block = realloc(old_block, size);
    allocation.block = block;
    if (!block)
        heapwire_allocated(heap, old_block, old_size); /* Lua keeps it after all */
    else if (wanted)
        heapwire_record(heap, &allocation);
    return block;
}

static void collect(void *unused)
{
    (void)unused;
    heapwire_collection_started(collector);
    lua_gc(running, LUA_GCCOLLECT);
    heapwire_collection_ended(collector);
}

/* Every switch of coroutine passes through a call or a return. Counting instructions gives loops
 * safe points too, and makes Lua keep its line number up to date. */
static void hook(lua_State *lua, lua_Debug *event)
{
    (void)event;
    running = lua;
    heapwire_safe_point(heap);
}

static int set_up_heapwire(struct heapwire_server **server)
{
    const struct heapwire_heap_options options = {
        .backing = HEAPWIRE_BACKED_BY_MALLOC,
        .no_native_frames = true,
        .collect = collect,
    };
    types[LUA_TSTRING] = heapwire_type("string");
    types[LUA_TTABLE] = heapwire_type("table");
    types[LUA_TFUNCTION] = heapwire_type("function");
    types[LUA_TUSERDATA] = heapwire_type("userdata");
    types[LUA_TTHREAD] = heapwire_type("thread");
    return heapwire_heap_new("lua", &options, &heap) ||
           heapwire_collector_new("full collection", &collector) ||
           heapwire_server_new(NULL, server);
}

static int fail(const char *reason)
{
    fprintf(stderr, "host: %s\n", reason ? reason : "the script failed");
    return 1;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3)
        return fail("usage: host SCRIPT [PROFILE]");
    struct heapwire_server *server = NULL;
    if (set_up_heapwire(&server))
        return fail(heapwire_error());

    lua_State *lua = lua_newstate(allocate, NULL);
    if (!lua)
        return fail("out of memory");
    luaL_openlibs(lua);
    lua_sethook(lua, hook, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, INSTRUCTIONS_PER_HOOK);

    int status = luaL_dofile(lua, argv[1]) ? fail(lua_tostring(lua, -1)) : 0;
    if (argc == 3 && heapwire_save(argv[2]) != 0)
        status = fail(heapwire_error());
    heapwire_server_free(server);
    lua_close(lua);
    return status;
}
