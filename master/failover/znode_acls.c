#include "master/failover/znode_acls.h"

#include "common/base/log.h"
#include "common/base/text.h"

bool znode_acls_are_current(const struct replica *replica)
{
    char owner[DIGEST_TEXT_SIZE];
    replica_name_acl_owner(replica, owner);
    return replica->url->credentials || text_equal(replica->head->acl_owner, owner);
}

static zk_reply_fn on_reply;

static void set_acl(struct znode_acls *acls, const char *path, enum znode_kind kind)
{
    acls->awaited++;
    zk_set_acl(acls->replica->zk, path, kind, on_reply, acls);
}

/* A pass takes one bucket at a time, so that the lease's renewal never waits behind all of them. */
static void set_next_bucket(struct znode_acls *acls)
{
    const struct zk_state *state = &acls->replica->state;
    size_t bucket = acls->next_bucket++;
    AUTO_FREE char *bucket_path = zk_state_path(state, bucket, NULL);
    set_acl(acls, bucket_path, ZK_PRIVATE);
    LIST_EACH (stored, &state->buckets[bucket].records, struct stored_record, link) {
        AUTO_FREE char *path = zk_state_path(state, bucket, stored->name);
        set_acl(acls, path, ZK_PRIVATE);
    }
}

static void on_reply(void *context, const struct zk_reply *reply)
{
    struct znode_acls *acls = context;
    /* A record that is yet to be written is made with the right ACL. */
    if (reply->code != ZOK && reply->code != ZNONODE && !acls->has_failed) {
        acls->has_failed = true;
        log_error("ACL not set in ZooKeeper path=%s reason=%s effect=the next leader tries again",
                  reply->path, zerror(reply->code));
    }
    acls->awaited--;
    if (acls->awaited || !*acls->owner)
        return;
    if (acls->next_bucket < BUCKETS) {
        set_next_bucket(acls);
    } else if (!acls->has_failed) {
        zk_writer_set_acl_owner(acls->writer, acls->owner);
        log_info("nodes in ZooKeeper closed to others url=%s", acls->replica->url->shown);
    }
}

void znode_acls_update(struct znode_acls *acls, const struct contenders *masters)
{
    const struct replica *replica = acls->replica;
    char owner[DIGEST_TEXT_SIZE];
    replica_name_acl_owner(replica, owner);
    if (znode_acls_are_current(replica) || text_equal(acls->owner, owner))
        return;
    memcpy(acls->owner, owner, sizeof(owner));
    acls->next_bucket = 0;
    acls->has_failed = false;
    zk_writer_set_acl_owner(acls->writer, "");
    set_acl(acls, replica->url->path, ZK_PUBLIC);
    set_acl(acls, replica->state.path, ZK_PRIVATE);
    for (size_t i = 0; i < masters->count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", replica->url->path, masters->items[i].znode);
        set_acl(acls, path, ZK_CONTENDER);
    }
}

void znode_acls_stop(struct znode_acls *acls, bool is_reconnected)
{
    *acls->owner = '\0';
    if (is_reconnected)
        acls->awaited = 0;
}
