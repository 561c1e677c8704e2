/* The native methods of org.apache.mesos.state. An AbstractState owns a state_store, each of its
 * futures a reference to a state_op, and a Variable a StateEntry. Their finalizers free them. */
#include "common/base/system.h"
#include "common/base/text.h"
#include "tools/libmesos/java.h"
#include "tools/libmesos/state_store.h"

#define CONCURRENT "java/util/concurrent/"

enum { INTERRUPT_POLL_MS = 100 };

static int64_t to_milliseconds(JNIEnv *env, jlong duration, jobject unit)
{
    return MAX(java_call_long(env, unit, "toMillis", "(J)J", duration), 0);
}

/* ---- Variable */

/* Returns null for NULL. */
static jobject new_variable(JNIEnv *env, const StateEntry *entry)
{
    jobject variable = entry ? java_new(env, "org.apache.mesos.state.Variable") : NULL;
    if (variable)
        java_set_pointer(env, variable, "__variable", pb_clone(entry, NULL));
    return variable;
}

static const StateEntry *entry_of(JNIEnv *env, jobject variable)
{
    const StateEntry *entry = variable ? java_pointer(env, variable, "__variable") : NULL;
    if (!entry)
        java_throw(env, "the Variable must come from a ZooKeeperState's fetch or store");
    return entry;
}

NATIVE(jobject, state_Variable, value, jobject variable)
{
    const StateEntry *entry = entry_of(env, variable);
    return entry ? java_bytes(env, entry->value) : NULL;
}

NATIVE(jobject, state_Variable, mutate, jobject variable, jobject value)
{
    const StateEntry *entry = entry_of(env, variable);
    if (!entry || !value) {
        java_throw(env, "a Variable's value cannot be null");
        return NULL;
    }
    AUTO_ARENA struct arena arena = { 0 };
    StateEntry changed = *entry;
    changed.value = java_read_bytes(env, value, &arena);
    return new_variable(env, &changed);
}

NATIVE(void, state_Variable, finalize, jobject variable)
{
    pb_free(java_pointer(env, variable, "__variable"));
    java_set_pointer(env, variable, "__variable", NULL);
}

/* ---- Futures */

static struct state_op *op_of(JNIEnv *env, jobject future)
{
    struct state_op *op = java_pointer(env, future, "future");
    if (!op)
        java_throw(env, "the Future has been finalized");
    return op;
}

static jboolean cancel(JNIEnv *env, jobject future)
{
    struct state_op *op = op_of(env, future);
    return op && state_op_cancel(op);
}

static enum state_outcome outcome_of(JNIEnv *env, jobject future)
{
    struct state_op *op = op_of(env, future);
    return op ? state_op_wait(op, 0) : STATE_FAILED;
}

/* Returns the result, or NULL with the exception that Future.get promises. */
static const struct state_result *await(JNIEnv *env, jobject future, int64_t timeout_ms)
{
    struct state_op *op = op_of(env, future);
    if (!op)
        return NULL;
    int64_t began_ms = clock_monotonic_ms();
    enum state_outcome outcome = state_op_wait(op, 0);
    while (outcome == STATE_PENDING && !java_failed(env)) {
        int64_t left_ms = timeout_ms - (clock_monotonic_ms() - began_ms);
        if (java_take_interrupt(env))
            java_throw_as(env, "java/lang/InterruptedException", "while waiting for ZooKeeper");
        else if (left_ms <= 0)
            java_throw_as(env, CONCURRENT "TimeoutException", "ZooKeeper has not answered yet");
        else
            outcome = state_op_wait(op, MIN(left_ms, INTERRUPT_POLL_MS));
    }
    if (outcome == STATE_CANCELLED)
        java_throw_as(env, CONCURRENT "CancellationException", "the operation was cancelled");
    if (outcome == STATE_FAILED)
        java_throw_as(env, CONCURRENT "ExecutionException", state_op_result(op)->error);
    return outcome == STATE_DONE ? state_op_result(op) : NULL;
}

static jobject as_variable(JNIEnv *env, const struct state_result *result)
{
    return result ? new_variable(env, result->entry) : NULL;
}

static jobject as_boolean(JNIEnv *env, const struct state_result *result)
{
    return result ? java_boolean(env, result->is_expunged) : NULL;
}

static jobject as_iterator(JNIEnv *env, const struct state_result *result)
{
    if (!result)
        return NULL;
    jobject names = java_list(env, NULL, result->names, result->name_count);
    return java_call(env, names, "iterator", "()Ljava/util/Iterator;");
}

/* Defines the methods of one of AbstractState's four inner classes, which differ only in the type
 * of their result. JNI writes '$' as _00024, and adds the parameters to an overloaded name. */
#define FUTURE(class, as_result)                                                                  \
    NATIVE(jboolean, class, cancel, jobject future, jboolean may_interrupt UNUSED)                \
    {                                                                                             \
        return cancel(env, future);                                                               \
    }                                                                                             \
    NATIVE(jboolean, class, isCancelled, jobject future)                                          \
    {                                                                                             \
        return outcome_of(env, future) == STATE_CANCELLED;                                        \
    }                                                                                             \
    NATIVE(jboolean, class, isDone, jobject future)                                               \
    {                                                                                             \
        return outcome_of(env, future) != STATE_PENDING;                                          \
    }                                                                                             \
    NATIVE(jobject, class, get__, jobject future)                                                 \
    {                                                                                             \
        return as_result(env, await(env, future, INT64_MAX));                                     \
    }                                                                                             \
    NATIVE(jobject, class, get__JLjava_util_concurrent_TimeUnit_2, jobject future, jlong timeout, \
           jobject unit)                                                                          \
    {                                                                                             \
        return as_result(env, await(env, future, to_milliseconds(env, timeout, unit)));           \
    }                                                                                             \
    NATIVE(void, class, finalize, jobject future)                                                 \
    {                                                                                             \
        state_op_release(java_pointer(env, future, "future"));                                    \
        java_set_pointer(env, future, "future", NULL);                                            \
    }

FUTURE(state_AbstractState_00024FetchFuture, as_variable)
FUTURE(state_AbstractState_00024StoreFuture, as_variable)
FUTURE(state_AbstractState_00024ExpungeFuture, as_boolean)
FUTURE(state_AbstractState_00024NamesFuture, as_iterator)

/* ---- AbstractState */

static jlong start(JNIEnv *env, jobject state, enum state_verb verb, const StateEntry *entry)
{
    if (java_failed(env))
        return 0;
    struct state_store *store = java_pointer(env, state, "__state");
    if (!store) {
        java_throw(env, "the State is not an open ZooKeeperState");
        return 0;
    }
    return (jlong)(intptr_t)state_op_start(store, verb, entry);
}

/* Reads a string that C can hold whole. */
static const char *read_text(JNIEnv *env, jobject string, const char *what, struct arena *arena)
{
    jobject bytes =
        string ? java_call(env, string, "getBytes", "(" STRING ")[B", java_string(env, "UTF-8"))
               : NULL;
    ProtobufCBinaryData text = java_read_bytes(env, bytes, arena);
    if (!bytes || memchr(text.data, '\0', text.len))
        java_throw(env, arena_printf(arena, "%s cannot be null, or hold a NUL", what));
    return (const char *)text.data;
}

NATIVE(jlong, state_AbstractState, _1_1fetch, jobject state, jobject name)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *text = read_text(env, name, "a Variable's name", &arena);
    return start(env, state, STATE_FETCH, MSG(StateEntry, .name = text));
}

NATIVE(jlong, state_AbstractState, _1_1store, jobject state, jobject variable)
{
    return start(env, state, STATE_STORE, entry_of(env, variable));
}

NATIVE(jlong, state_AbstractState, _1_1expunge, jobject state, jobject variable)
{
    return start(env, state, STATE_EXPUNGE, entry_of(env, variable));
}

NATIVE(jlong, state_AbstractState, _1_1names, jobject state)
{
    return start(env, state, STATE_NAMES, NULL);
}

NATIVE(void, state_AbstractState, finalize, jobject state)
{
    state_store_destroy(java_pointer(env, state, "__state"));
    java_set_pointer(env, state, "__state", NULL);
}

/* ---- Its subclasses */

/* Chronos passes null for both when it has no credentials. */
static const char *read_credentials(JNIEnv *env, jobject scheme, jobject bytes, struct arena *arena)
{
    if (!scheme || !bytes)
        return NULL;
    ProtobufCBinaryData credentials = java_read_bytes(env, bytes, arena);
    if (!text_equal(java_read_string(env, scheme, arena), "digest") || !credentials.len ||
        memchr(credentials.data, '\0', credentials.len))
        java_throw(env, "ZooKeeperState takes only the scheme 'digest', with USER:PASSWORD");
    return (const char *)credentials.data;
}

static void open_state(JNIEnv *env, jobject state, jobject servers, int64_t timeout_ms,
                       jobject znode, const char *credentials)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct state_settings settings = { .servers =
                                           read_text(env, servers, "ZooKeeper's servers", &arena),
                                       .znode = read_text(env, znode, "the znode", &arena),
                                       .credentials = credentials,
                                       .session_timeout_ms = timeout_ms };
    if (java_failed(env))
        return;
    struct error err;
    struct state_store *store = state_store_create(&settings, &err);
    if (store)
        java_set_pointer(env, state, "__state", store);
    else
        java_throw(env, err.text);
}

NATIVE(void, state_ZooKeeperState,
       initialize__Ljava_lang_String_2JLjava_util_concurrent_TimeUnit_2Ljava_lang_String_2,
       jobject state, jobject servers, jlong timeout, jobject unit, jobject znode)
{
    open_state(env, state, servers, to_milliseconds(env, timeout, unit), znode, NULL);
}

NATIVE(
    void, state_ZooKeeperState,
    initialize__Ljava_lang_String_2JLjava_util_concurrent_TimeUnit_2Ljava_lang_String_2Ljava_lang_String_2_3B,
    jobject state, jobject servers, jlong timeout, jobject unit, jobject znode, jobject scheme,
    jobject credentials)
{
    AUTO_ARENA struct arena arena = { 0 };
    open_state(env, state, servers, to_milliseconds(env, timeout, unit), znode,
               read_credentials(env, scheme, credentials, &arena));
}

static void refuse(JNIEnv *env, const char *class)
{
    AUTO_FREE char *message = xasprintf(
        "Mezzo's libmesos has no %s; keep the state in ZooKeeper, with ZooKeeperState", class);
    java_throw_as(env, "java/lang/UnsupportedOperationException", message);
}

NATIVE(void, state_LevelDBState, initialize, jobject state UNUSED, jobject path UNUSED)
{
    refuse(env, "LevelDBState");
}

NATIVE(void, state_LogState, initialize, jobject state UNUSED, jobject servers UNUSED,
       jlong timeout UNUSED, jobject unit UNUSED, jobject znode UNUSED, jlong quorum UNUSED,
       jobject path UNUSED, jint diffs UNUSED)
{
    refuse(env, "LogState");
}
