/* The allocator by itself, in one process. */
#pragma once

void report_allocation(void);
