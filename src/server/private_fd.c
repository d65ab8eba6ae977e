#include "server/private_fd.h"

#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Held across fork, so the child's list matches its descriptor table. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(int) descriptors;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void disarm_in_child(void)
{
    if (descriptors.count) {
        int saved_errno = errno;
        /* Closing one first makes sure that a number is free. */
        close(descriptors.items[0]);
        int inert = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        bool listed = false;
        VEC_EACH (fd, &descriptors) {
            listed |= *fd == inert;
            dup3(inert, *fd, O_CLOEXEC);
        }
        if (!listed)
            close(inert);
        /* They are the child's to close now, and its own children must be left alone. */
        descriptors.count = 0;
        errno = saved_errno;
    }
    drop_lock();
}

static void watch_forks(void)
{
    pthread_atfork(take_lock, drop_lock, disarm_in_child);
}

bool private_fd_adopt(int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    take_lock();
    bool adopted = vec_push(&descriptors, fd);
    if (!adopted)
        close(fd);
    drop_lock();
    return adopted;
}

void private_fd_close(int fd)
{
    take_lock();
    for (size_t i = descriptors.count; i-- > 0;) {
        if (descriptors.items[i] == fd) {
            descriptors.items[i] = descriptors.items[--descriptors.count];
            break;
        }
    }
    if (!descriptors.count)
        vec_free(&descriptors);
    close(fd);
    drop_lock();
}
