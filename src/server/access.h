/* Who may connect. JDWP has no authentication, so this is all that guards a heap. */
#pragma once

#include "base/vec.h"
#include "server/address.h"

struct network {
    struct in6_addr prefix; /* as from address_host */
    unsigned bits;
};

/* Zero-initialised, it admits this user and root, on this machine. NULL means the same. */
struct access {
    VEC(struct network) allowed;
};

/* Adds the value of one --allow: addresses or CIDR ranges, IPv4 or IPv6, separated by commas. */
int access_allow(struct access *access, const char *text, struct error *error);
void access_free(struct access *access);
/* Whether the address lies in an allowed range. */
bool access_allows(const struct access *access, const struct address *address);

enum admission {
    ADMITTED_BY_ADDRESS, /* or through a relay such as the adb device */
    ADMITTED_AS_OWNER,   /* this user or root */
};

/* Judges the peer of a connected TCP or Unix socket. Returns an admission, or -EACCES. */
int access_check(const struct access *access, int fd, struct error *error);
