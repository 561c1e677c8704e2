/* Tells a filter of a task's output, such as the `tee` of `exec > >(tee log)`, from the other
 * processes that a task may leave behind. */
#pragma once

#include <stdbool.h>

/* Whether a descendant of this process reads a pipe that has no writer left, and is still at work
 * on what that held: some of it is unread, or `has_just_written` says that output is still coming.
 * `own_input` is the task's standard input, which does not count; it may be -1. */
bool filter_is_unfinished(int own_input, bool has_just_written);
