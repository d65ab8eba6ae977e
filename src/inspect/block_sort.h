/* Sorts blocks by address, in place and in linear time: the host is stopped meanwhile. */
#pragma once

#include "inspect/ledger_reader.h"

void blocks_sort(struct ledger_block *blocks, size_t count);
