#include "inspect/graph/block_sites.h"

#include "base/map.h"

int block_sites_read(struct ledger_reader *reader, const struct heap_graph *graph, unsigned parts,
                     struct profile *profile, struct profile_process *entry,
                     struct block_sites *sites, struct error *error)
{
    *sites = (struct block_sites){.graph = graph, .profile = profile};
    int result = ledger_read(reader, parts | PART_SITES, profile, entry, &sites->origins, error);
    if (result < 0)
        return result;
    VEC_EACH (heap, &entry->heaps) {
        if (heap->id == graph->heap + 1) {
            sites->heap = heap;
            return 0;
        }
    }
    return error_set(error, EILSEQ, "the process has overwritten the record of its heap");
}

/* Inlining and unrolling give one line of source several addresses. */
struct group_key {
    struct profile_line line;
    uint32_t unnamed_frame;
    string_id type;
};

struct wanted_group {
    const struct block_sites *sites;
    struct group_key key;
};

static struct group_key key_of(const struct site_group *group)
{
    return (struct group_key){group->place.line, group->place.line.line ? 0 : group->place.frame,
                              group->type};
}

static bool is_wanted_group(const void *context, uint32_t number)
{
    const struct wanted_group *wanted = context;
    struct group_key key = key_of(&wanted->sites->groups.items[number - 1]);
    return memcmp(&key, &wanted->key, sizeof key) == 0;
}

static bool add_to_group(struct block_sites *sites, uint32_t index, struct map *known,
                         uint32_t *memo)
{
    struct profile_site site = site_numbered(sites, index);
    struct site_group group = {site.stack, site.type,
                               stack_site_memo(sites->profile, site.stack, memo)};
    struct wanted_group wanted = {sites, key_of(&group)};
    uint32_t *number = map_slot_matching(known, hash_bytes(&wanted.key, sizeof wanted.key, 0),
                                         is_wanted_group, &wanted);
    if (!number || (!*number && !vec_push(&sites->groups, group)))
        return false;
    *number = *number ?: sites->groups.count;
    sites->group_of_site[index] = *number - 1;
    return true;
}

bool block_sites_group(struct block_sites *sites)
{
    struct map known = {0};
    uint32_t *memo = calloc(sites->profile->frames.count, sizeof *memo);
    sites->group_of_site = calloc(sites->heap->sites.count + 1, sizeof *sites->group_of_site);
    bool grouped = memo && sites->group_of_site;
    for (size_t site = 0; grouped && site <= sites->heap->sites.count; site++)
        grouped = add_to_group(sites, site, &known, memo);
    map_free(&known);
    free(memo);
    return grouped;
}

void block_sites_free(struct block_sites *sites)
{
    vec_free(&sites->origins);
    free(sites->group_of_site);
    vec_free(&sites->groups);
}
