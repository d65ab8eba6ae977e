/* Sums up the dominator tree by site, so that a person can read it. */
#pragma once

#include "inspect/graph/block_sites.h"

/* Fills in sites->heap->retainers, narrowed to `site` unless that is NULL. The sites must be
 * grouped. False if memory ran out. */
bool retainers_report(const struct block_sites *sites, const char *site);
