/* Passes a task's standard input from the agent, over the socket of spool_format.h, into a pipe. It
 * never touches the disk. The shim keeps the offset, so the agent may restart at any moment. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

#include "agent/runtime/spool_format.h"

struct input {
    int pipe[2]; /* the shim keeps the reading end too, to tell how much the task left unread */
    int listener;
    int connection;
    char *piece; /* the last that was taken, of which `passed` bytes are in the pipe */
    size_t length;
    size_t passed;
    uint64_t taken;
    bool has_ended;
};

#define NO_INPUT ((struct input){ .pipe = { -1, -1 }, .listener = -1, .connection = -1 })

/* Returns -1 with errno set. */
int input_open(struct input *input, const char *run_id);
/* Returns what to poll. Call input_step when it is ready. */
struct pollfd input_awaits(const struct input *input);
void input_step(struct input *input);
/* Returns how many bytes the task has read. */
uint64_t input_consumed(const struct input *input);
