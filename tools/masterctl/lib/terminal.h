/* Makes other people's output harmless for a terminal. */
#pragma once

#include "common/base/buf.h"

/* Moves text from `in` to `out`. Line ends, tabs and colours pass; other control characters are
 * escaped. Unless `at_end`, an unfinished character or colour stays in `in` for next time. */
void terminal_filter(struct buf *in, struct buf *out, bool at_end);
