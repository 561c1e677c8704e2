/* Each user's images, under the agent's work directory:
 *
 *   images/UID/store        a podman store that only pulls write to
 *   images/UID/uses/ID      locked by each task of that image; its time is that of the last use
 *   images/UID/uses/remains stands for whatever pulls have left that no task went on to use
 *   images/UID/pulls/HASH   locked during a pull of one name with one login; then holds any failure
 *   images/UID/lock         shared between finding an image and using it, exclusive for a removal
 *
 * Users share no store, because podman would hand a layer to anybody who names its digest.
 * Containers are made in the system's store, which sees the user's as an additional one. */
#pragma once

#define IMAGES_DIRECTORY "images"
#define USES_DIRECTORY "uses"
#define PULLS_DIRECTORY "pulls"
#define REMAINS "remains"
