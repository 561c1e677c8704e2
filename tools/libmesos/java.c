#include "tools/libmesos/java.h"

#include <openssl/crypto.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

enum { MESOS_MAJOR = 1, MESOS_MINOR = 11 };

static JavaVM *machine;
/* On a thread of ours, FindClass would see only the system's classes. */
static jobject loader;

bool java_failed(JNIEnv *env)
{
    return (*env)->ExceptionCheck(env);
}

void java_throw_as(JNIEnv *env, const char *class, const char *message)
{
    AUTO_FREE char *ascii = xstrdup(message);
    for (char *c = ascii; *c; c++)
        *c = (char)(*c & 0x80 ? '?' : *c);
    if (!java_failed(env))
        (*env)->ThrowNew(env, (*env)->FindClass(env, class), ascii);
}

void java_throw(JNIEnv *env, const char *message)
{
    java_throw_as(env, "java/lang/IllegalArgumentException", message);
}

static void release(JNIEnv *env, jobject object)
{
    if (object)
        (*env)->DeleteLocalRef(env, object);
}

static jmethodID find_method(JNIEnv *env, jobject object, const char *method, const char *signature)
{
    if (!object)
        java_throw(env, "libmesos was given null where it needs an object");
    if (java_failed(env))
        return NULL;
    jclass class = (*env)->GetObjectClass(env, object);
    jmethodID id = (*env)->GetMethodID(env, class, method, signature);
    release(env, class);
    return id;
}

jobject java_call(JNIEnv *env, jobject object, const char *method, const char *signature, ...)
{
    jmethodID id = find_method(env, object, method, signature);
    va_list args;
    va_start(args, signature);
    jobject result = id ? (*env)->CallObjectMethodV(env, object, id, args) : NULL;
    va_end(args);
    return java_failed(env) ? NULL : result;
}

void java_call_void(JNIEnv *env, jobject object, const char *method, const char *signature, ...)
{
    jmethodID id = find_method(env, object, method, signature);
    va_list args;
    va_start(args, signature);
    if (id)
        (*env)->CallVoidMethodV(env, object, id, args);
    va_end(args);
    java_failed(env); /* -Xcheck:jni wants a check after every call */
}

jlong java_call_long(JNIEnv *env, jobject object, const char *method, const char *signature, ...)
{
    jmethodID id = find_method(env, object, method, signature);
    va_list args;
    va_start(args, signature);
    jlong result = id ? (*env)->CallLongMethodV(env, object, id, args) : 0;
    va_end(args);
    return java_failed(env) ? 0 : result;
}

/* Calls a static method or, for "<init>", a constructor. Releases `class`. */
static jobject call_class(JNIEnv *env, jclass class, const char *method, const char *signature, ...)
{
    bool constructs = text_equal(method, "<init>");
    jmethodID id = NULL;
    if (class && !java_failed(env))
        id = constructs ? (*env)->GetMethodID(env, class, method, signature)
                        : (*env)->GetStaticMethodID(env, class, method, signature);
    va_list args;
    va_start(args, signature);
    jobject result = NULL;
    if (id)
        result = constructs ? (*env)->NewObjectV(env, class, id, args)
                            : (*env)->CallStaticObjectMethodV(env, class, id, args);
    va_end(args);
    result = java_failed(env) ? NULL : result;
    release(env, class);
    return result;
}

static jclass system_class(JNIEnv *env, const char *name)
{
    return java_failed(env) ? NULL : (*env)->FindClass(env, name);
}

static jclass mesos_class(JNIEnv *env, const char *name)
{
    jobject text = java_failed(env) ? NULL : (*env)->NewStringUTF(env, name);
    jclass class =
        call_class(env, system_class(env, "java/lang/Class"), "forName",
                   "(" STRING "ZLjava/lang/ClassLoader;)Ljava/lang/Class;", text, JNI_TRUE, loader);
    release(env, text);
    return class;
}

bool java_take_interrupt(JNIEnv *env)
{
    jclass class = system_class(env, "java/lang/Thread");
    jmethodID id = class ? (*env)->GetStaticMethodID(env, class, "interrupted", "()Z") : NULL;
    bool is_interrupted = id && (*env)->CallStaticBooleanMethod(env, class, id);
    is_interrupted &= !java_failed(env);
    release(env, class);
    return is_interrupted;
}

static jfieldID find_field(JNIEnv *env, jobject object, const char *name, const char *signature)
{
    if (java_failed(env))
        return NULL;
    jclass class = (*env)->GetObjectClass(env, object);
    jfieldID id = (*env)->GetFieldID(env, class, name, signature);
    (*env)->ExceptionClear(env);
    release(env, class);
    return id;
}

jobject java_field(JNIEnv *env, jobject object, const char *name, const char *signature)
{
    jfieldID id = find_field(env, object, name, signature);
    return id ? (*env)->GetObjectField(env, object, id) : NULL;
}

bool java_flag(JNIEnv *env, jobject object, const char *name)
{
    jfieldID id = find_field(env, object, name, "Z");
    return id && (*env)->GetBooleanField(env, object, id);
}

void *java_pointer(JNIEnv *env, jobject object, const char *name)
{
    jfieldID id = find_field(env, object, name, "J");
    jlong value = id ? (*env)->GetLongField(env, object, id) : 0;
    void *pointer;
    memcpy(&pointer, &(intptr_t){ (intptr_t)value }, sizeof(pointer));
    return pointer;
}

void java_set_pointer(JNIEnv *env, jobject object, const char *name, void *pointer)
{
    jfieldID id = find_field(env, object, name, "J");
    if (id)
        (*env)->SetLongField(env, object, id, (jlong)(intptr_t)pointer);
}

const char *java_class_name(JNIEnv *env, jobject object, struct arena *arena)
{
    jobject class = java_call(env, object, "getClass", "()Ljava/lang/Class;");
    return java_read_string(env, java_call(env, class, "getName", "()" STRING), arena);
}

/* ---- To Java */

jobject java_bytes(JNIEnv *env, ProtobufCBinaryData data)
{
    jbyteArray array = java_failed(env) ? NULL : (*env)->NewByteArray(env, (jsize)data.len);
    if (array && data.len)
        (*env)->SetByteArrayRegion(env, array, 0, (jsize)data.len, (const jbyte *)data.data);
    return java_failed(env) ? NULL : array;
}

/* This avoids NewStringUTF, which takes a dialect of UTF-8. */
jobject java_string(JNIEnv *env, const char *text)
{
    jobject bytes = java_bytes(env, (ProtobufCBinaryData){ strlen(text), (uint8_t *)text });
    jobject charset = bytes ? (*env)->NewStringUTF(env, "UTF-8") : NULL;
    jobject string = call_class(env, system_class(env, "java/lang/String"), "<init>",
                                "([B" STRING ")V", bytes, charset);
    release(env, bytes);
    release(env, charset);
    return string;
}

jobject java_boolean(JNIEnv *env, bool value)
{
    return call_class(env, system_class(env, "java/lang/Boolean"), "valueOf",
                      "(Z)Ljava/lang/Boolean;", (jboolean)value);
}

jobject java_new(JNIEnv *env, const char *class_name)
{
    return call_class(env, mesos_class(env, class_name), "<init>", "()V");
}

jobject java_message(JNIEnv *env, const char *class_name, const void *message)
{
    AUTO_BUF struct buf packed = { 0 };
    AUTO_FREE char *signature = xasprintf("([B)L%s;", class_name);
    for (char *dot = strchr(signature, '.'); dot; dot = strchr(dot, '.'))
        *dot = '/';
    pb_pack(message, &packed);
    jobject bytes = java_bytes(env, (ProtobufCBinaryData){ packed.length, (uint8_t *)packed.data });
    jobject result = call_class(env, mesos_class(env, class_name), "parseFrom", signature, bytes);
    release(env, bytes);
    return result;
}

jobject java_list(JNIEnv *env, const char *class_name, void *const *items, size_t count)
{
    jobject list = call_class(env, system_class(env, "java/util/ArrayList"), "<init>", "()V");
    for (size_t i = 0; i < count && !java_failed(env); i++) {
        jobject item =
            class_name ? java_message(env, class_name, items[i]) : java_string(env, items[i]);
        java_call_void(env, list, "add", "(ILjava/lang/Object;)V", (jint)i, item);
        release(env, item);
    }
    return list;
}

jobject java_status(JNIEnv *env, int number)
{
    return call_class(env, mesos_class(env, V0("Status")), "valueOf", "(I)" PROTO("Status"),
                      (jint)number);
}

/* ---- From Java */

ProtobufCBinaryData java_read_bytes(JNIEnv *env, jobject array, struct arena *arena)
{
    jsize length = array && !java_failed(env) ? (*env)->GetArrayLength(env, array) : 0;
    uint8_t *data = arena_alloc(arena, (size_t)length + 1);
    if (length)
        (*env)->GetByteArrayRegion(env, array, 0, length, (jbyte *)data);
    data[length] = '\0';
    return (ProtobufCBinaryData){ java_failed(env) ? 0 : (size_t)length, data };
}

const char *java_read_string(JNIEnv *env, jobject string, struct arena *arena)
{
    if (!string || java_failed(env))
        return NULL;
    jobject charset = (*env)->NewStringUTF(env, "UTF-8");
    jobject bytes = java_call(env, string, "getBytes", "(" STRING ")[B", charset);
    const char *text = (const char *)java_read_bytes(env, bytes, arena).data;
    release(env, charset);
    release(env, bytes);
    return text;
}

void *java_read_message(JNIEnv *env, jobject object, const ProtobufCMessageDescriptor *type,
                        struct arena *arena)
{
    jobject array = object ? java_call(env, object, "toByteArray", "()[B") : NULL;
    if (!array)
        return NULL;
    ProtobufCBinaryData packed = java_read_bytes(env, array, arena);
    struct error err;
    release(env, array);
    void *message = pb_decode(type, packed.data, packed.len, SIZE_MAX, arena, &err);
    if (!message) {
        error_wrap(&err, "the %s", type->short_name);
        java_throw(env, err.text);
    }
    return message;
}

struct java_items java_read_items(JNIEnv *env, jobject collection,
                                  const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    jobjectArray array =
        collection ? java_call(env, collection, "toArray", "()[Ljava/lang/Object;") : NULL;
    jsize count = array ? (*env)->GetArrayLength(env, array) : 0;
    const void **items = arena_alloc(arena, ((size_t)count + 1) * sizeof(void *));
    for (jsize i = 0; i < count && !java_failed(env); i++) {
        jobject item = (*env)->GetObjectArrayElement(env, array, i);
        items[i] = type ? java_read_message(env, item, type, arena)
                        : (const void *)java_read_string(env, item, arena);
        if (!items[i])
            java_throw(env, "libmesos was given a collection that holds null");
        release(env, item);
    }
    release(env, array);
    return (struct java_items){ .items = items, .count = java_failed(env) ? 0 : (size_t)count };
}

/* ---- The process */

void java_tell_user(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_BUF struct buf line = { 0 };
    buf_puts(&line, "mezzo: ");
    text_escape(&line, text, strlen(text));
    buf_putc(&line, '\n');
    write_all(STDERR_FILENO, line.data, line.length);
}

JNIEnv *java_attach(const char *name)
{
    void *env = NULL;
    JavaVMAttachArgs arguments = { .version = JNI_VERSION_1_6, .name = (char *)name };
    return (*machine)->AttachCurrentThreadAsDaemon(machine, &env, &arguments) == JNI_OK ? env
                                                                                        : NULL;
}

void java_detach(void)
{
    (*machine)->DetachCurrentThread(machine);
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved UNUSED)
{
    JNIEnv *env = NULL;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6) != JNI_OK)
        return JNI_ERR;
    machine = vm;
    /* Our threads may still be in OpenSSL while the JVM exits. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    jclass library = system_class(env, MESOS "MesosNativeLibrary");
    jobject found = java_call(env, library, "getClassLoader", "()Ljava/lang/ClassLoader;");
    jfieldID loaded =
        java_failed(env) ? NULL : (*env)->GetStaticFieldID(env, library, "loaded", "Z");
    if (!loaded)
        return JNI_ERR;
    loader = found ? (*env)->NewGlobalRef(env, found) : NULL;
    (*env)->SetStaticBooleanField(env, library, loaded, JNI_TRUE);
    return JNI_VERSION_1_6;
}

NATIVE(jobject, MesosNativeLibrary, _1version, jclass class UNUSED)
{
    return call_class(env, mesos_class(env, "org.apache.mesos.MesosNativeLibrary$Version"),
                      "<init>", "(JJJ)V", (jlong)MESOS_MAJOR, (jlong)MESOS_MINOR, (jlong)0);
}
