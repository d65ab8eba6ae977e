/* TCP addresses as people type them. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t size;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

/* Reads "PORT" or ":PORT" (both loopback), "HOST:PORT" or "[IPV6]:PORT". It may look up a name;
 * one with both kinds of address gives its IPv4 one. */
int address_parse(const char *text, struct address *out, struct error *error);
/* "127.0.0.1:7700" or "[::1]:7700". */
struct address_text address_format(const struct address *address);
/* The host as an IPv6 address, IPv4 ones being mapped into ::ffff:0:0/96. */
struct in6_addr address_host(const struct address *address);
bool address_is_loopback(const struct address *address);
