/* Uses only the five core calls. It is valid C99 and C++. */
#include <heapwire.h>
#include <stdio.h>

int main(void)
{
    static char pool[100];
    struct heapwire_heap *heap;
    struct heapwire_server *server;
    if (heapwire_heap_new("pool", NULL, &heap) || heapwire_server_new("127.0.0.1:0", &server))
        return 1;
    heapwire_allocated(heap, pool, 30);
    heapwire_allocated(heap, pool + 30, 70);
    heapwire_freed(heap, pool);
    puts("ready");
    fflush(stdout);
    getchar();
    heapwire_server_free(server);
    return 0;
}
