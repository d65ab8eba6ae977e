/* Too large for static TLS, so the loader allocates it for each thread. */
static __thread void *volatile slots[4096];

void plugin_keep(void *pointer);

void plugin_keep(void *pointer)
{
    slots[100] = pointer;
}
