/* A JVMTI agent that serves a Java program's sampled allocations. It needs JDK 17.
 *
 *     cc -shared -fPIC agent.c -o agent.so -I"$JAVA_HOME"/include -I"$JAVA_HOME"/include/linux \
 *         $(pkg-config --cflags --libs heapwire)
 *     java -agentpath:./agent.so Orders.java    # press Enter to end it
 *     heapwire top java                         # meanwhile, in another terminal
 *
 * Options follow the path: agent.so=interval=65536,listen=7700,save=orders.pb.gz
 *
 * HotSpot picks the samples. It does not show addresses, so each sample gets a made-up one, which
 * is also its tag: that is how the JVM names it when it dies. */
#include <heapwire.h>
#include <jvmti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_FRAMES = 128,
    NAME_SIZE = 512,
    SAFE_POINT_MICROSECONDS = 20000,
};

static JavaVM *vm;
static jvmtiEnv *jvmti;
static struct heapwire_heap *heap;
static struct heapwire_collector *collector;
static struct heapwire_server *server;
static const char *profile_path;
static _Atomic jlong next_address = 1 << 20;

/* ---- Names ---- */

static void release(void *memory)
{
    (*jvmti)->Deallocate(jvmti, memory);
}

static const char *primitive_name(char letter)
{
    static const char *const names[128] = {
        ['Z'] = "boolean", ['B'] = "byte", ['C'] = "char",  ['S'] = "short",
        ['I'] = "int",     ['J'] = "long", ['F'] = "float", ['D'] = "double",
    };
    return names[letter & 127];
}

/* "[Ljava/lang/String;" becomes "java.lang.String[]". */
static void name_class(jclass class, char name[NAME_SIZE])
{
    char *signature;
    snprintf(name, NAME_SIZE, "?");
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
        return;
    size_t dimensions = strspn(signature, "[");
    const char *element = signature + dimensions;
    if (primitive_name(*element))
        snprintf(name, NAME_SIZE, "%s", primitive_name(*element));
    else
        snprintf(name, NAME_SIZE, "%.*s", (int)strlen(element) - 2, element + 1);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    for (size_t end = strlen(name); dimensions-- && end + 2 < NAME_SIZE; end += 2)
        memcpy(name + end, "[]", 3);
    release(signature);
}

static int line_of(const jvmtiFrameInfo *frame)
{
    jvmtiLineNumberEntry *lines, best = {0};
    jint count;
    if ((*jvmti)->GetLineNumberTable(jvmti, frame->method, &count, &lines) != JVMTI_ERROR_NONE)
        return 0;
    for (jint i = 0; i < count; i++)
        if (lines[i].start_location <= frame->location &&
            lines[i].start_location >= best.start_location)
            best = lines[i];
    release(lines);
    return best.line_number;
}

static int frame_of(JNIEnv *jni, const jvmtiFrameInfo *frame)
{
    char class_name[NAME_SIZE], function[2 * NAME_SIZE];
    char *method = NULL, *file = NULL;
    jclass class = NULL;
    (*jvmti)->GetMethodDeclaringClass(jvmti, frame->method, &class);
    (*jvmti)->GetMethodName(jvmti, frame->method, &method, NULL, NULL);
    (*jvmti)->GetSourceFileName(jvmti, class, &file);
    name_class(class, class_name);
    snprintf(function, sizeof function, "%s.%s", class_name, method ? method : "?");
    int id = heapwire_frame(function, file, line_of(frame));
    release(method);
    release(file);
    (*jni)->DeleteLocalRef(jni, class);
    return id;
}

/* ---- What the JVM tells us ---- */

static void JNICALL on_sample(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object,
                              jclass class, jlong size)
{
    jlong address = atomic_fetch_add(&next_address, size);
    if ((*env)->SetTag(env, object, address) != JVMTI_ERROR_NONE)
        return;
    jvmtiFrameInfo stack[MAX_FRAMES];
    int frames[MAX_FRAMES];
    jint depth = 0;
    (*env)->GetStackTrace(env, thread, 0, MAX_FRAMES, stack, &depth);
    for (jint i = 0; i < depth; i++)
        frames[i] = frame_of(jni, &stack[i]);
    char type[NAME_SIZE];
    name_class(class, type);
    heapwire_record_sample(heap, &(struct heapwire_allocation){.block = (const void *)address,
                                                               .size = size,
                                                               .type = heapwire_type(type),
                                                               .frames = frames,
                                                               .frame_count = depth});
}

static void JNICALL on_free(jvmtiEnv *env, jlong tag)
{
    (void)env;
    heapwire_freed(heap, (const void *)tag);
}

static void JNICALL on_collection_start(jvmtiEnv *env)
{
    (void)env;
    heapwire_collection_started(collector);
}

static void JNICALL on_collection_finish(jvmtiEnv *env)
{
    (void)env;
    heapwire_collection_ended(collector);
}

/* Any attached thread may ask the JVM to collect, so one of our own is always at a safe point. */
static void *offer_safe_points(void *unused)
{
    void *jni;
    JavaVMAttachArgs arguments = {.version = JNI_VERSION_10, .name = "heapwire agent"};
    if ((*vm)->AttachCurrentThreadAsDaemon(vm, &jni, &arguments) != JNI_OK)
        return unused;
    for (;;) {
        heapwire_safe_point(heap);
        usleep(SAFE_POINT_MICROSECONDS);
    }
}

static void JNICALL on_start(jvmtiEnv *env, JNIEnv *jni, jthread main_thread)
{
    (void)env, (void)jni, (void)main_thread;
    pthread_t thread;
    if (pthread_create(&thread, NULL, offer_safe_points, NULL) == 0)
        pthread_detach(thread);
}

static void JNICALL on_end(jvmtiEnv *env, JNIEnv *jni)
{
    (void)env, (void)jni;
    if (profile_path && heapwire_save(profile_path) != 0)
        fprintf(stderr, "agent: %s\n", heapwire_error());
    heapwire_server_free(server);
}

/* ---- What heapwire asks for ---- */

static void on_switch(void *unused, enum heapwire_mode mode, uint64_t interval)
{
    (void)unused;
    jint bytes = interval < INT32_MAX ? (jint)interval : INT32_MAX;
    (*jvmti)->SetHeapSamplingInterval(jvmti, mode == HEAPWIRE_EXACT ? 0 : bytes);
    (*jvmti)->SetEventNotificationMode(jvmti, mode == HEAPWIRE_OFF ? JVMTI_DISABLE : JVMTI_ENABLE,
                                       JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, NULL);
}

static void on_collect(void *unused)
{
    (void)unused;
    (*jvmti)->ForceGarbageCollection(jvmti);
}

/* ---- Starting ---- */

static bool subscribe(void)
{
    static const jvmtiCapabilities capabilities = {
        .can_generate_sampled_object_alloc_events = 1,
        .can_generate_object_free_events = 1,
        .can_generate_garbage_collection_events = 1,
        .can_tag_objects = 1,
        .can_get_line_numbers = 1,
        .can_get_source_file_name = 1,
    };
    static const jvmtiEventCallbacks callbacks = {
        .SampledObjectAlloc = on_sample,
        .ObjectFree = on_free,
        .GarbageCollectionStart = on_collection_start,
        .GarbageCollectionFinish = on_collection_finish,
        .VMInit = on_start,
        .VMDeath = on_end,
    };
    static const jvmtiEvent events[] = {
        JVMTI_EVENT_OBJECT_FREE,
        JVMTI_EVENT_GARBAGE_COLLECTION_START,
        JVMTI_EVENT_GARBAGE_COLLECTION_FINISH,
        JVMTI_EVENT_VM_INIT,
        JVMTI_EVENT_VM_DEATH,
    };
    bool failed = (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_11) ||
                  (*jvmti)->AddCapabilities(jvmti, &capabilities) ||
                  (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    for (size_t i = 0; !failed && i < sizeof events / sizeof *events; i++)
        failed = (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
    return !failed;
}

static jint fail(const char *reason)
{
    fprintf(stderr, "agent: %s\n", reason);
    return JNI_ERR;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *java, char *options, void *reserved)
{
    (void)reserved;
    char *const names[] = {"interval", "listen", "save", NULL};
    char *values[] = {"524288", NULL, NULL}, *value, *end;
    static char *kept_options;
    kept_options = options ? strdup(options) : NULL;
    for (char *rest = kept_options; rest && *rest;) {
        int index = getsubopt(&rest, names, &value);
        if (index < 0 || !value)
            return fail("the options are interval=BYTES, listen=[HOST:]PORT and save=FILE");
        values[index] = value;
    }
    long interval = strtol(values[0], &end, 10);
    if (interval <= 0 || interval > INT32_MAX || *end)
        return fail("the interval is a number of bytes, from 1 to 2147483647");
    profile_path = values[2];

    const struct heapwire_heap_options heap_options = {
        .sample_interval = interval,
        .backing = HEAPWIRE_BACKED_BY_MMAP,
        .no_native_frames = true,
        .switched = on_switch,
        .collect = on_collect,
    };
    vm = java;
    if (!subscribe())
        return fail("this JVM cannot sample allocations");
    if (heapwire_heap_new("java", &heap_options, &heap) ||
        heapwire_collector_new("HotSpot", &collector) || heapwire_server_new(values[1], &server))
        return fail(heapwire_error());
    on_switch(NULL, HEAPWIRE_SAMPLED, interval);
    return JNI_OK;
}
