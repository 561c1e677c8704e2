/* What a ContainerInfo with an image asks for, in either of its two forms: DOCKER, or MESOS with a
 * Docker image. Master, agent and masterctl read it alike. */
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
/* Of an agent: "podman", or "none". */
#define IMAGES_ATTRIBUTE "images"

struct port_mappings {
    NetworkInfoPortMapping **items;
    size_t count;
};

/* NULL if it has none, or is NULL. */
const char *container_image(const ContainerInfo *container);
/* The one that the run's own processes are in, if it has an image; otherwise NULL. */
const ContainerInfo *launch_container(const RunLaunch *launch);
bool container_is_docker(const ContainerInfo *container);
/* "host", "bridge", "none", or the name of another network; NULL if that is missing. */
const char *container_network(const ContainerInfo *container);
bool is_network_parameter(const Parameter *parameter);
struct port_mappings container_ports(const ContainerInfo *container, struct arena *arena);
/* A copy for showing and for the history. Accepts NULL. */
ContainerInfo *container_without_secrets(const ContainerInfo *container, struct arena *arena);

/* Where on the host a volume comes from: a path, which if relative is in the sandbox. NULL for
 * other kinds. */
const char *volume_host_path(const Volume *volume);
/* The name of a Docker volume that is not a path; otherwise NULL. */
const char *volume_docker_name(const Volume *volume);

/* [HOST[:PORT]/]PATH[:TAG][@DIGEST] */
int image_name_check(const char *name, struct error *err);
/* Letters, digits, '_', '.' and '-', beginning with one of the first two. */
bool is_plain_name(const char *name);
