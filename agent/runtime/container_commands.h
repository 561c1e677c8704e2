/* The command lines of mezzo-container. A running shim of an earlier release uses them too.
 *
 *   run                            takes the place of a task, for the shim: gets the image, makes
 *                                  the container, and ends as the task in it does
 *   remove WORK_DIR RUN            removes that run's container
 *   forget WORK_DIR PODMAN UID ID  removes one of a user's images */
#pragma once

#define CONTAINER_HELPER "mezzo-container"

#define CONTAINER_COMMAND_RUN "run"
#define CONTAINER_COMMAND_REMOVE "remove"
#define CONTAINER_COMMAND_FORGET "forget"
