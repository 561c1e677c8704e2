/* The measurements that mezzo-bench is made of. Each exits the program if it cannot be taken. */
#pragma once

#include <sys/types.h>

#include "common/base/alloc.h"

_Noreturn void die(const char *format, ...) PRINTF_LIKE(1, 2);
double seconds_now(void);
double median(double *values, size_t count); /* sorts them */

/* Starts a program that lies beside or near this one. `output` is its stdout, or -1 for ours. */
pid_t spawn(const char *const *argv, int output);
pid_t spawn_with(const char *const *argv, int output, int errors); /* also sets its stderr */
pid_t fork_or_die(void);                                           /* the child ends when we do */
void remove_tree(const char *directory);
void await_success(pid_t pid);

/* Returns how many times a second all cores together can make a sandbox and spawn `sh -c true`,
 * with nothing else in the way. */
double measure_spawn_floor(const char *directory);

/* These measure one process. */
double measure_resident_mib(pid_t pid);
double measure_cpu_seconds(pid_t pid);
size_t measure_descriptors(pid_t pid);

/* The sum over every process beneath `root`: master, agent, launcher, shims and tasks. */
struct footprint {
    double mib; /* proportional set size */
    size_t tasks;
};

struct footprint measure_footprint(pid_t root);
