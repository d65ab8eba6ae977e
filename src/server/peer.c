#include "server/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    USUAL_OVERFLOW_UID = 65534
};

/* The last number on a file's first line, or `otherwise`. */
static unsigned long last_number(const char *path, unsigned long otherwise)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;
    char line[64];
    bool read = fgets(line, sizeof line, file);
    fclose(file);
    if (!read)
        return otherwise;
    const char *space = strrchr(line, ' ');
    return strtoul(space ? space : line, NULL, 10);
}

/* In a user namespace, all users that it does not map read as one and the same uid. */
static bool is_mapped(uid_t uid)
{
    return uid != last_number("/proc/sys/kernel/overflowuid", USUAL_OVERFLOW_UID) ||
           last_number("/proc/self/uid_map", 0) == UINT32_MAX;
}

bool peer_of_unix_socket(int fd, uid_t *uid)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return false;
    *uid = credentials.uid;
    return is_mapped(*uid);
}

static struct inet_diag_req_v2 query_for(const struct address *source,
                                         const struct address *destination)
{
    struct in6_addr from = address_host(source), to = address_host(destination);
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(&from);
    struct inet_diag_req_v2 query = {
        .sdiag_family = is_v4 ? AF_INET : AF_INET6,
        .sdiag_protocol = IPPROTO_TCP,
        .idiag_states = 1 << TCP_ESTABLISHED,
        .id = {.idiag_sport = source->v4.sin_port,
               .idiag_dport = destination->v4.sin_port,
               .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    size_t skipped = is_v4 ? sizeof from - sizeof(in_addr_t) : 0;
    memcpy(query.id.idiag_src, from.s6_addr + skipped, sizeof from - skipped);
    memcpy(query.id.idiag_dst, to.s6_addr + skipped, sizeof to - skipped);
    return query;
}

bool peer_of_loopback(const struct address *local, const struct address *peer, uid_t *uid)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 query;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        query_for(peer, local),
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg socket;
    } answer;

    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return false;
    /* The kernel has answered by the time that send returns. */
    bool answered = send(fd, &request, sizeof request, 0) == sizeof request &&
                    recv(fd, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                    answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(fd);
    /* A socket that has been closed reads as root's, and a lookup that misses finds a listener. */
    if (!answered || answer.socket.idiag_state != TCP_ESTABLISHED || !answer.socket.idiag_inode)
        return false;
    *uid = answer.socket.idiag_uid;
    return is_mapped(*uid);
}
