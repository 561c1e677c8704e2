/* Each benchmark prints its results, and may use `directory`. docs/benchmarks.md has the methods.
 */
#pragma once

void bench_node(const char *directory);
void bench_confined(const char *directory);
void bench_crowded(const char *directory);
void bench_allocation(const char *directory);
void bench_cold(const char *directory);
void bench_lives(const char *directory);
void bench_endurance(const char *directory);
void bench_large(const char *directory);
void bench_readers(const char *directory);
void bench_state(const char *directory);
