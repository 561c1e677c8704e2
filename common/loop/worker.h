/* A worker is a thread for work that blocks: disks, DNS and user look-ups. Its items run one at a
 * time, in order, and each that is submitted is completed on the loop. */
#pragma once

#include "common/base/list.h"

struct event_base;
struct worker;

/* An item is part of the caller's own struct, which must live until `done`. */
struct work_item {
    void (*run)(struct work_item *item);  /* on the worker's thread */
    void (*done)(struct work_item *item); /* afterwards, on the loop */
    struct link link;
};

struct worker *worker_create(struct event_base *base);
void worker_submit(struct worker *worker, struct work_item *item);
/* Runs and completes every item that is left. Accepts NULL. */
void worker_destroy(struct worker *worker);
