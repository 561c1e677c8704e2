#include "common/resources/reservation_info.h"

#include <math.h>

#include "common/base/text.h"
#include "common/codec/json.h"
#include "common/model/mesos_rules.h"
#include "common/model/uri.h"

#define STATIC RESOURCE_RESERVATION_INFO_TYPE_STATIC
#define DYNAMIC RESOURCE_RESERVATION_INFO_TYPE_DYNAMIC

enum { MAX_DETAILS_SIZE = 8192 };

const ResourceDiskInfo *resource_kind_disk(const struct resource_kind *kind)
{
    return kind->details ? kind->details->disk : NULL;
}

const ResourceDiskInfoPersistence *resource_kind_volume(const struct resource_kind *kind)
{
    return resource_kind_disk(kind) ? resource_kind_disk(kind)->persistence : NULL;
}

bool resource_kind_is_shared(const struct resource_kind *kind)
{
    return kind->details && kind->details->shared;
}

bool resource_kind_is_refined(const struct resource_kind *kind)
{
    return kind->details && kind->details->n_reservations > 1;
}

static bool is_whole(const ResourceDiskInfo *disk)
{
    return disk && (disk->persistence || disk_is_mount(disk));
}

bool resource_kind_is_whole(const struct resource_kind *kind)
{
    return is_whole(resource_kind_disk(kind));
}

bool resource_kind_is_dynamic(const struct resource_kind *kind)
{
    return kind->details &&
           (resource_kind_volume(kind) || resource_is_reserved_dynamically(kind->details));
}

bool resource_is_reserved_dynamically(const Resource *message)
{
    return message->n_reservations &&
           message->reservations[message->n_reservations - 1]->type == DYNAMIC;
}

bool disk_is_mount(const ResourceDiskInfo *disk)
{
    return disk && disk->source && disk->source->type == RESOURCE_DISK_INFO_SOURCE_TYPE_MOUNT;
}

const char *disk_root(const ResourceDiskInfo *disk)
{
    const ResourceDiskInfoSource *source = disk ? disk->source : NULL;
    if (disk_is_mount(disk))
        return source->mount ? source->mount->root : NULL;
    return source && source->path ? source->path->root : NULL;
}

/* ---- Reading */

static int check_reservation(const ResourceReservationInfo *reservation,
                             const ResourceReservationInfo *outer, struct error *err)
{
    const char *role = reservation->role;
    if (!role || text_equal(role, "*"))
        return error_set(err, "a reservation needs a role other than '*'");
    if (strpbrk(role, ";:()") || !text_is_clean(role))
        return error_set(err, "the role '%s' of a reservation may not hold a space or ; : ( )",
                         role);
    if (check_role(role, err) < 0)
        return -1;
    if (reservation->type != DYNAMIC && (outer || reservation->type != STATIC))
        return error_set(err, "a reservation must be DYNAMIC, or be STATIC and the first");
    if (outer && (text_equal(role, outer->role) || !role_is_within(role, outer->role)))
        return error_set(err, "'%s' cannot refine a reservation for '%s', which is not above it",
                         role, outer->role);
    return 0;
}

static int read_reservations(Resource *details, const Resource *message, struct arena *arena,
                             struct error *err)
{
    const ResourceReservationInfo *old = message->reservation;
    bool has_role = message->role && message->role != mesos__v1__resource__role__default_value;
    for (size_t i = 0; i < message->n_reservations; i++)
        PB_APPEND(arena, details, reservations, pb_clone(message->reservations[i], arena));
    if (!message->n_reservations && (old || (has_role && !text_equal(message->role, "*"))))
        PB_APPEND(arena, details, reservations,
                  ARENA_MSG(arena, ResourceReservationInfo, SET(type, old ? DYNAMIC : STATIC),
                            .role = message->role, .principal = old ? old->principal : NULL,
                            .labels = old ? pb_clone(old->labels, arena) : NULL));
    for (size_t i = 0; i < details->n_reservations; i++) {
        const ResourceReservationInfo *each = details->reservations[i];
        if (check_reservation(each, i ? details->reservations[i - 1] : NULL, err) < 0)
            return -1;
        if ((has_role && !text_equal(message->role, each->role)) ||
            (old && (each->type != DYNAMIC || !text_equal(old->principal, each->principal))))
            return error_set(err, "`role` or `reservation` and `reservations` disagree");
    }
    return 0;
}

static bool is_path(const char *path)
{
    return path && path_stays_beneath(*path == '/' ? path + 1 : path) && !strchr(path, '\n');
}

static int check_volume(const Resource *details, struct error *err)
{
    const Volume *volume = details->disk->volume;
    if (!details->n_reservations)
        return error_set(err, "a persistent volume needs reserved disk");
    if (!volume || volume->host_path || volume->image || volume->source)
        return error_set(err, "a persistent volume needs a `volume` with just a mode and a path");
    if (check_id("volume id", details->disk->persistence->id, err) < 0)
        return -1;
    if (!is_path(volume->container_path))
        return error_set(err, "the container_path '%.255s' is empty, or holds '..' or a line break",
                         volume->container_path);
    return 0;
}

static int check_disk(const Resource *details, const char *name, struct error *err)
{
    const ResourceDiskInfo *disk = details->disk;
    if (details->shared && !(disk && disk->persistence))
        return error_set(err, "only a persistent volume may be shared");
    if (!disk)
        return 0;
    if (!text_equal(name, "disk"))
        return error_set(err, "only 'disk' may have disk info");
    if (disk->source && disk->source->type != RESOURCE_DISK_INFO_SOURCE_TYPE_PATH &&
        !disk_is_mount(disk))
        return error_set(err, "Mezzo does not support disk sources other than PATH and MOUNT");
    if (disk->source && !(is_path(disk_root(disk)) && *disk_root(disk) == '/'))
        return error_set(err, "a PATH or MOUNT disk needs an absolute `root`, with no final '/'");
    if (disk->persistence)
        return check_volume(details, err);
    if (!disk->source || disk->volume)
        return error_set(err, "disk info needs `persistence`, or else just `source`");
    return 0;
}

static int compare_labels(const void *a, const void *b)
{
    const Label *x = *(Label *const *)a;
    const Label *y = *(Label *const *)b;
    int order = strcmp(x->key, y->key);
    return order ? order : strcmp(text_or(x->value, ""), text_or(y->value, ""));
}

/* As in Mesos, labels may come in any order, and each task says anew where it wants a volume. */
static char *make_key(const Resource *details, const Resource *message, struct arena *arena)
{
    Resource *compared = pb_clone(details, arena);
    struct buf key = { 0 };
    for (size_t i = 0; i < compared->n_reservations; i++) {
        Labels *labels = compared->reservations[i]->labels;
        if (labels && labels->n_labels)
            qsort(labels->labels, labels->n_labels, sizeof(Label *), compare_labels);
        else
            compared->reservations[i]->labels = NULL;
    }
    if (compared->disk && compared->disk->persistence) {
        compared->disk->volume = NULL;
        compared->disk->persistence->principal = NULL;
    }
    json_write_message(&key, compared, NULL);
    if (is_whole(details->disk))
        buf_printf(&key, "%.0f", round(message->scalar->value * 1000));
    return buf_take(&key);
}

static bool is_only_a_role(const Resource *details)
{
    const ResourceReservationInfo *first =
        details->n_reservations ? details->reservations[0] : NULL;
    return !details->disk && details->n_reservations <= 1 &&
           (!first || (first->type == STATIC && !first->principal && !first->labels));
}

int reservation_info_read(struct resource *resource, const Resource *message,
                          enum resource_type type, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    Resource *details = MSG(Resource, .name = "", .disk = message->disk, .shared = message->shared);
    if (message->revocable || message->provider_id)
        return error_set(err, "Mezzo does not support %s; use ordinary resources",
                         message->revocable ? "revocable resources" : "resource providers");
    if (read_reservations(details, message, &arena, err) < 0 ||
        check_disk(details, message->name, err) < 0)
        return -1;
    const char *role =
        details->n_reservations ? details->reservations[details->n_reservations - 1]->role : NULL;
    if (is_only_a_role(details)) {
        *resource = resource_create(message->name, role, type);
        return 0;
    }
    if (protobuf_c_message_get_packed_size(&details->base) > MAX_DETAILS_SIZE)
        return error_set(err, "its reservations and disk info are larger than %d bytes",
                         MAX_DETAILS_SIZE);
    struct resource_kind *kind =
        NEW(struct resource_kind, .name = xstrdup(message->name), .role = xstrdup(role),
            .type = type, .references = 1, .details = pb_clone(details, NULL),
            .key = make_key(details, message, &arena));
    *resource = (struct resource){ .kind = kind, .ranges = { 0 } };
    return 0;
}

/* ---- Writing */

void reservation_info_write(Resource *message, const struct resource_kind *kind, bool refined,
                            struct arena *arena)
{
    const char *role = arena_strdup(arena, kind->role);
    const Resource *details = pb_clone(kind->details, arena);
    if (details) {
        message->disk = details->disk;
        message->shared = details->shared;
    }
    if (refined || resource_kind_is_refined(kind)) {
        for (size_t i = 0; details && i < details->n_reservations; i++)
            PB_APPEND(arena, message, reservations, details->reservations[i]);
        if (role && !details)
            PB_APPEND(arena, message, reservations,
                      ARENA_MSG(arena, ResourceReservationInfo, SET(type, STATIC), .role = role));
        return;
    }
    message->role = text_or(role, "*");
    if (details && resource_is_reserved_dynamically(details))
        message->reservation = ARENA_MSG(arena, ResourceReservationInfo,
                                         .principal = details->reservations[0]->principal,
                                         .labels = details->reservations[0]->labels);
}

void reservation_info_describe(const struct resource_kind *kind, struct buf *out)
{
    const Resource *details = kind->details;
    const ResourceReservationInfo *last = details && resource_is_reserved_dynamically(details)
                                              ? details->reservations[details->n_reservations - 1]
                                              : NULL;
    if (last)
        buf_printf(out, "(%s, dynamic%s%s%s)", kind->role, last->principal ? ", by " : "",
                   text_or(last->principal, ""), last->labels ? ", labelled" : "");
    else if (kind->role)
        buf_printf(out, "(%s)", kind->role);
    if (disk_root(resource_kind_disk(kind)))
        buf_printf(out, "[%s %s]", disk_is_mount(resource_kind_disk(kind)) ? "MOUNT" : "PATH",
                   disk_root(resource_kind_disk(kind)));
    if (resource_kind_volume(kind))
        buf_printf(out, "[%svolume %s]", resource_kind_is_shared(kind) ? "shared " : "",
                   resource_kind_volume(kind)->id);
}

/* ---- Undoing operations */

Resource *resource_without_volume(const Resource *message, struct arena *arena)
{
    Resource *plain = arena_copy(arena, message, sizeof(*message));
    ResourceDiskInfoSource *source = message->disk ? message->disk->source : NULL;
    plain->disk = source ? ARENA_MSG(arena, ResourceDiskInfo, .source = source) : NULL;
    plain->shared = NULL;
    return plain;
}

Resource *resource_origin(const Resource *message, struct arena *arena)
{
    Resource *origin = resource_without_volume(message, arena);
    while (resource_is_reserved_dynamically(origin))
        origin->n_reservations--;
    return origin;
}

char *volume_directory(const Resource *volume, const char *work_dir)
{
    if (disk_is_mount(volume->disk))
        return xstrdup(disk_root(volume->disk));
    /* A '/' in the role becomes a space, as in Mesos. No role has a space, so the role a/b cannot
     * be taken for the volume b of the role a. */
    AUTO_FREE char *role = xstrdup(resource_role(volume));
    for (char *slash = strchr(role, '/'); slash; slash = strchr(slash, '/'))
        *slash = ' ';
    return xasprintf("%s/volumes/roles/%s/%s", text_or(disk_root(volume->disk), work_dir), role,
                     volume->disk->persistence->id);
}
