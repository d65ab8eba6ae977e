#include "server/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"

static int look_up(const char *host, const char *port, struct address *out, struct error *error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int problem = getaddrinfo(host, port, &hints, &found);
    if (problem)
        return error_set(error, ENXIO, "cannot find the host '%s': %s", host,
                         gai_strerror(problem));
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found->ai_next; other; other = other->ai_next)
        if (other->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = other;
    *out = (struct address){.size = chosen->ai_addrlen};
    memcpy(&out->v6, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

int address_parse(const char *text, struct address *out, struct error *error)
{
    char copy[NI_MAXHOST];
    size_t size = snprintf(copy, sizeof copy, "%s", text + strspn(text, BLANKS));
    if (size >= sizeof copy)
        return error_set(error, EINVAL, "the address is too long");
    while (size && isspace((unsigned char)copy[size - 1]))
        copy[--size] = '\0';

    char *colon = strrchr(copy, ':');
    const char *port = colon ? colon + 1 : copy;
    const char *host = colon && colon > copy ? copy : "127.0.0.1";
    if (!*port || port[strspn(port, DIGITS)])
        return error_set(error, EINVAL, "'%s' is not an address: give PORT or HOST:PORT", text);
    if (strtoul(port, NULL, 10) > UINT16_MAX)
        return error_set(error, EINVAL, "'%s' has no valid port: ports end at 65535", text);
    if (colon)
        *colon = '\0';
    if (*host == '[' && colon[-1] == ']') {
        colon[-1] = '\0';
        host++;
    } else if (strchr(host, ':')) {
        return error_set(error, EINVAL,
                         "'%s' is not an address: give HOST:PORT, or [HOST]:PORT for IPv6", text);
    }
    return look_up(host, port, out, error);
}

struct address_text address_format(const struct address *address)
{
    struct in6_addr host = address_host(address);
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(&host);
    char name[INET6_ADDRSTRLEN];
    inet_ntop(is_v4 ? AF_INET : AF_INET6, &host.s6_addr32[is_v4 ? 3 : 0], name, sizeof name);
    struct address_text result;
    snprintf(result.text, sizeof result.text, is_v4 ? "%s:%u" : "[%s]:%u", name,
             ntohs(address->v4.sin_port)); /* the port lies at the same place in both families */
    return result;
}

struct in6_addr address_host(const struct address *address)
{
    if (address->any.sa_family == AF_INET6)
        return address->v6.sin6_addr;
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xFFFF), address->v4.sin_addr.s_addr}};
}

bool address_is_loopback(const struct address *address)
{
    struct in6_addr host = address_host(address);
    return IN6_IS_ADDR_LOOPBACK(&host) ||
           (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[12] == IN_LOOPBACKNET);
}
