/* churn THREADS [swap]: each thread builds batches of small messages, reads them and frees them.
 * With "swap", the batches go through a shared slot, so threads free each other's blocks. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCHES = 12000,
    BATCH_LENGTH = 256,
    MAX_THREADS = 64
};

struct message {
    struct message *next;
    char *topic, *body;
};

static _Atomic(struct message *) shared_batch;
static bool swaps;
static long thread_count;

static __attribute__((noinline)) struct message *compose(struct message *next, unsigned number)
{
    struct message *message = malloc(sizeof *message);
    char topic[32];
    snprintf(topic, sizeof topic, "topic/%u", number % 1000);
    size_t size = 16 + number * 2654435761U % 240;
    *message = (struct message){next, strdup(topic), memset(malloc(size + 1), 'x', size)};
    message->body[size] = '\0';
    return message;
}

static size_t consume(struct message *batch)
{
    size_t bytes = 0;
    for (struct message *next; batch; batch = next) {
        next = batch->next;
        bytes += strlen(batch->topic) + strlen(batch->body);
        free(batch->topic);
        free(batch->body);
        free(batch);
    }
    return bytes;
}

static void *work(void *unused)
{
    (void)unused;
    size_t bytes = 0;
    for (unsigned round = 0; round < BATCHES / thread_count; round++) {
        struct message *batch = NULL;
        for (unsigned index = 0; index < BATCH_LENGTH; index++)
            batch = compose(batch, round * BATCH_LENGTH + index);
        bytes += consume(swaps ? atomic_exchange(&shared_batch, batch) : batch);
    }
    return (void *)bytes;
}

int main(int argc, char **argv)
{
    thread_count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    swaps = argc > 2;
    if (thread_count < 1 || thread_count > MAX_THREADS)
        return 2;
    pthread_t threads[MAX_THREADS];
    for (long index = 0; index < thread_count; index++)
        pthread_create(&threads[index], NULL, work, NULL);
    for (long index = 0; index < thread_count; index++)
        pthread_join(threads[index], NULL);
    consume(shared_batch);
}
