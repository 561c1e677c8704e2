/* Helpers for JNI. Messages cross as protobuf bytes, so one library serves every jar, shaded or
 * not. Once an exception is pending, each of these does nothing and returns NULL. */
#pragma once

#include <jni.h>

#include "common/model/mesos_rules.h"

#define MESOS "org/apache/mesos/"
/* These are parts of JNI signatures. */
#define PROTO(name) "L" MESOS "Protos$" name ";"
#define STRING "Ljava/lang/String;"
#define COLLECTION "Ljava/util/Collection;"

/* Declares and defines a native method. */
#define NATIVE(type, class, method, ...)                                                       \
    JNIEXPORT type JNICALL Java_org_apache_mesos_##class##_##method(JNIEnv *env, __VA_ARGS__); \
    JNIEXPORT type JNICALL Java_org_apache_mesos_##class##_##method(JNIEnv *env, __VA_ARGS__)

/* Attaches a thread of ours as a daemon, so that it does not keep the JVM alive. Returns NULL if
 * the JVM is ending. */
JNIEnv *java_attach(const char *name);
void java_detach(void);

bool java_failed(JNIEnv *env);
void java_throw(JNIEnv *env, const char *message); /* an IllegalArgumentException */
void java_throw_as(JNIEnv *env, const char *class, const char *message); /* "java/lang/..." */
/* Returns whether this thread has been interrupted, and clears that. */
bool java_take_interrupt(JNIEnv *env);

jobject java_call(JNIEnv *env, jobject object, const char *method, const char *signature, ...);
void java_call_void(JNIEnv *env, jobject object, const char *method, const char *signature, ...);
jlong java_call_long(JNIEnv *env, jobject object, const char *method, const char *signature, ...);
/* Returns NULL too if this jar has no such field. */
jobject java_field(JNIEnv *env, jobject object, const char *name, const char *signature);
bool java_flag(JNIEnv *env, jobject object, const char *name);
/* These two read and write a pointer of ours that is kept in a long field. */
void *java_pointer(JNIEnv *env, jobject object, const char *name);
void java_set_pointer(JNIEnv *env, jobject object, const char *name, void *pointer);
const char *java_class_name(JNIEnv *env, jobject object, struct arena *arena);

/* ---- To Java. `class_name` is as Class.forName takes it. */

#define V0(name) "org.apache.mesos.Protos$" name

jobject java_message(JNIEnv *env, const char *class_name, const void *message);
/* Makes a list of messages or, if `class_name` is NULL, of strings. */
jobject java_list(JNIEnv *env, const char *class_name, void *const *items, size_t count);
jobject java_new(JNIEnv *env, const char *class_name);
jobject java_boolean(JNIEnv *env, bool value);
jobject java_string(JNIEnv *env, const char *text);
jobject java_bytes(JNIEnv *env, ProtobufCBinaryData data);
jobject java_status(JNIEnv *env, int number);

/* ---- From Java, into `arena`. A null gives NULL, or nothing. */

struct java_items {
    void *items;
    size_t count;
};

void *java_read_message(JNIEnv *env, jobject object, const ProtobufCMessageDescriptor *type,
                        struct arena *arena);
const char *java_read_string(JNIEnv *env, jobject string, struct arena *arena);
ProtobufCBinaryData java_read_bytes(JNIEnv *env, jobject array, struct arena *arena);
/* Reads a collection of messages or, if `type` is NULL, of strings. */
struct java_items java_read_items(JNIEnv *env, jobject collection,
                                  const ProtobufCMessageDescriptor *type, struct arena *arena);

/* Writes a line to the process's stderr, for the person who is running it. */
void java_tell_user(const char *format, ...) PRINTF_LIKE(1, 2);
