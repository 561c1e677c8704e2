/* Reads what a ContainerInfo with an image asks for, in either of its two forms: DOCKER, or MESOS
 * with a Docker image. Master, agent and masterctl thus read it alike. A result that is not in an
 * arena is a constant, or points into the message. */
#pragma once

#include "common/base/error.h"
#include "common/codec/pb.h"

#define CONTAINER_SANDBOX "/mnt/mesos/sandbox"
#define CONTAINER_CREDENTIAL "/.mezzo/credential"
/* A container is called this, followed by its run's id. */
#define CONTAINER_PREFIX "mezzo-"
/* A task or executor in an image asks for a credential with either of these. */
#define CREDENTIAL_LABEL "mezzo.credential"
#define CREDENTIAL_WANTED_VARIABLE "MEZZO_WANTS_CREDENTIAL"
/* A task or executor asks with this label to be root of its image, in a user namespace. */
#define IMAGE_ROOT_LABEL "mezzo.image_root"
/* This attribute of an agent is "podman" or "none". */
#define IMAGES_ATTRIBUTE "images"

struct port_mappings {
    NetworkInfoPortMapping **items;
    size_t count;
};

/* Returns the image's name, or NULL if `container` has none or is NULL. */
const char *container_image(const ContainerInfo *container);
/* Returns the container that the run's own processes are in, if that has an image; otherwise
 * NULL. */
const ContainerInfo *launch_container(const RunLaunch *launch);
/* Returns whether the run's own task or executor has the label, as "true" or "1". */
bool launch_has_label(const RunLaunch *launch, const char *key);
/* Returns whether the label `key` is "true" or "1". Accepts NULL. */
bool labels_have(const Labels *labels, const char *key);
bool container_is_docker(const ContainerInfo *container);
/* Returns "host", "bridge", "none" or the name of another network; or NULL if that name is
 * missing. */
const char *container_network(const ContainerInfo *container);
bool container_is_network_parameter(const Parameter *parameter);
/* Returns whether the value of Docker's parameter `user` is root, with no other group. */
bool container_user_is_root(const char *user);
struct port_mappings container_ports(const ContainerInfo *container, struct arena *arena);
/* Returns a copy that is fit for showing and for the history. Accepts NULL. */
ContainerInfo *container_without_secrets(const ContainerInfo *container, struct arena *arena);

/* Returns the path on the host that a volume comes from, which if relative is in the sandbox.
 * Returns NULL for other kinds of volume. */
const char *volume_host_path(const Volume *volume);
/* Returns the name of a Docker volume that is not a path; otherwise NULL. */
const char *volume_docker_name(const Volume *volume);

/* Checks that `name` has the form [HOST[:PORT]/]PATH[:TAG][@DIGEST]. */
int image_name_check(const char *name, struct error *err);
/* Returns whether it has only letters, digits, '_', '.' and '-', and begins with a letter or
 * digit. */
bool container_is_plain_name(const char *name);
