/* What libmezzo decides, without I/O: it subscribes on each connection, acknowledges updates and
 * drops their repeats, and tracks unfinished tasks. A call can be lost with the connection or with
 * the master, so on every reconnection the driver reconciles those tasks and repeats their kills.
 * It copies whatever it keeps. */
#pragma once

#include "common/codec/pb.h"

struct driver;

struct driver_io {
    void *context;
    void (*send)(void *context, const Frame *frame);
    /* Passes an event to the framework, which must not call the driver from within. `outcome` may
     * be NULL. */
    void (*deliver)(void *context, const SchedulerEvent *event, const Outcome *outcome);
};

/* `instance` must differ from that of every other scheduler for the same framework. */
struct driver *driver_create(const FrameworkInfo *info, const char *instance, struct driver_io io);
void driver_destroy(struct driver *driver); /* accepts NULL */
void driver_use_explicit_acknowledgements(struct driver *driver);
/* Call these two before the first connection. The constraints are strict, as FrameworkCall
 * describes. */
void driver_attach(struct driver *driver, const Attachment *attachment);
void driver_use_constraints(struct driver *driver, const SchedulerOfferConstraints *constraints);

void driver_connected(struct driver *driver);
void driver_disconnected(struct driver *driver);
void driver_receive(struct driver *driver, const FrameworkEvent *event);
/* Takes any call but SUBSCRIBE, and fills in the framework id. */
void driver_call(struct driver *driver, const SchedulerCall *call);
/* Replaces the demand. What has not been launched of it is stated again on each connection. */
void driver_set_demand(struct driver *driver, const Demand *demand);

bool driver_is_subscribed(const struct driver *driver);
const FrameworkID *driver_framework_id(const struct driver *driver); /* NULL until it has one */
