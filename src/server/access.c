#include "server/access.h"

#include "server/peer.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SEPARATORS ", \t\r\n"

enum {
    ADDRESS_BITS = 128,
    MAPPED_PREFIX_BITS = 96,
};

static bool parse_network(char *text, struct network *out)
{
    char *length = text;
    char *host = strsep(&length, "/");
    size_t size = strlen(host);
    if (*host == '[' && host[size - 1] == ']') {
        host[size - 1] = '\0';
        host++;
    }
    struct address address = {.any.sa_family = AF_INET};
    bool is_v4 = inet_pton(AF_INET, host, &address.v4.sin_addr) == 1;
    *out = (struct network){address_host(&address), ADDRESS_BITS};
    if (!is_v4 && inet_pton(AF_INET6, host, &out->prefix) != 1)
        return false;
    if (!length)
        return true;

    size_t digits = strspn(length, "0123456789");
    out->bits = strtoul(length, NULL, 10) + (is_v4 ? MAPPED_PREFIX_BITS : 0);
    return digits > 0 && digits <= 3 && !length[digits] && out->bits <= ADDRESS_BITS;
}

int access_allow(struct access *access, const char *text, struct error *error)
{
    const char *next = text + strspn(text, SEPARATORS);
    do {
        char word[INET6_ADDRSTRLEN + sizeof "[]/128"];
        int size = (int)strcspn(next, SEPARATORS);
        struct network network;
        if ((size_t)snprintf(word, sizeof word, "%.*s", size, next) >= sizeof word ||
            !parse_network(word, &network))
            return error_set(error, EINVAL,
                             "'%.*s' is not an address or a range such as 10.0.0.0/8 or fd00::/64",
                             size, next);
        if (!vec_push(&access->allowed, network))
            return error_no_memory(error);
        next += size + strspn(next + size, SEPARATORS);
    } while (*next);
    return 0;
}

void access_free(struct access *access)
{
    vec_free(&access->allowed);
}

static bool network_holds(const struct network *network, const struct in6_addr *host)
{
    /* An IPv6 range such as ::/0 takes in the mapped addresses, but does not mean IPv4. */
    if (IN6_IS_ADDR_V4MAPPED(host) && network->bits < MAPPED_PREFIX_BITS)
        return false;
    unsigned bytes = network->bits / 8, bits = network->bits % 8;
    return memcmp(host, &network->prefix, bytes) == 0 &&
           (!bits || (host->s6_addr[bytes] ^ network->prefix.s6_addr[bytes]) >> (8 - bits) == 0);
}

bool access_allows(const struct access *access, const struct address *address)
{
    struct in6_addr host = address_host(address);
    for (size_t i = 0; access && i < access->allowed.count; i++)
        if (network_holds(&access->allowed.items[i], &host))
            return true;
    return false;
}

static bool is_owner(uid_t uid)
{
    return uid == 0 || uid == geteuid();
}

static int check_unix_peer(int fd, const struct address *peer, struct error *error)
{
    uid_t uid;
    if (!peer_of_unix_socket(fd, &uid) || !is_owner(uid))
        return error_set(error, EACCES, "refused a connection from another user");
    /* A relay names its end of the socket, to say that it speaks for somebody else. */
    return peer->size > sizeof(sa_family_t) ? ADMITTED_BY_ADDRESS : ADMITTED_AS_OWNER;
}

int access_check(const struct access *access, int fd, struct error *error)
{
    struct address local = {.size = sizeof local.v6}, peer = local;
    if (getsockname(fd, &local.any, &local.size) < 0 || getpeername(fd, &peer.any, &peer.size) < 0)
        return error_set(error, EACCES, "refused a connection that had already been closed");
    if (local.any.sa_family == AF_UNIX)
        return check_unix_peer(fd, &peer, error);

    uid_t uid;
    bool loopback = address_is_loopback(&peer);
    bool known = loopback && peer_of_loopback(&local, &peer, &uid);
    if (known && is_owner(uid))
        return ADMITTED_AS_OWNER;
    if (access_allows(access, &peer))
        return ADMITTED_BY_ADDRESS;

    struct address_text from = address_format(&peer);
    if (known)
        return error_set(error, EACCES, "refused %s, which belongs to user %u (see --allow)",
                         from.text, uid);
    return error_set(error, EACCES, "refused %s, %s (see --allow)", from.text,
                     loopback ? "whose user cannot be told" : "which is in no allowed range");
}
