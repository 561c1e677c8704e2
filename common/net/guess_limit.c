#include "common/net/guess_limit.h"

struct guesser {
    char *source;
    int64_t rested_ms; /* when it has its full allowance again */
    struct link link;
};

static void forget_rested(struct guess_limit *limit, int64_t now_ms)
{
    LIST_DRAIN (guesser, &limit->sources, struct guesser, link) {
        if (guesser->rested_ms > now_ms)
            break;
        list_remove(&guesser->link);
        map_remove(&limit->by_source, guesser->source);
        free(guesser->source);
        free(guesser);
    }
}

bool guess_limit_allows(struct guess_limit *limit, const char *source, int64_t now_ms)
{
    forget_rested(limit, now_ms);
    const struct guesser *guesser = map_get(&limit->by_source, source);
    return !guesser || guesser->rested_ms - now_ms <= (limit->burst - 1) * limit->interval_ms;
}

void guess_limit_count(struct guess_limit *limit, const char *source, int64_t now_ms)
{
    struct guesser *guesser = map_get(&limit->by_source, source);
    if (!guesser) {
        guesser = NEW(struct guesser, .source = xstrdup(source));
        map_put(&limit->by_source, guesser->source, guesser);
    }
    guesser->rested_ms = MAX(guesser->rested_ms, now_ms) + limit->interval_ms;
    list_remove(&guesser->link);
    list_append(&limit->sources, &guesser->link);
}

void guess_limit_refund(struct guess_limit *limit, const char *source)
{
    struct guesser *guesser = map_get(&limit->by_source, source);
    if (guesser)
        guesser->rested_ms -= limit->interval_ms;
}

void guess_limit_free(struct guess_limit *limit)
{
    forget_rested(limit, INT64_MAX);
    map_free(&limit->by_source);
}
