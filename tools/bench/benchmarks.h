/* Each prints its figures, and may use `directory`. docs/benchmarks.md has the methods. */
#pragma once

void bench_node(const char *directory);
void bench_allocation(const char *directory);
void bench_readers(const char *directory);
