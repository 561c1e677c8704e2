#include "master/core/alloc/tiers.h"

#include "master/core/alloc/drf.h"
#include "master/core/alloc/earmarks.h"
#include "master/core/alloc/worklist.h"

enum { DECLINES_TO_GO_LAST = 3 };

static enum tier tier_of(const struct framework *framework)
{
    if (framework->unanswered)
        return TIER_SILENT;
    return framework->allocation->declines >= DECLINES_TO_GO_LAST ? TIER_DECLINING : TIER_EAGER;
}

static void rank(struct master *master, struct framework *framework)
{
    for (size_t i = 0; i < framework->role_count; i++) {
        struct framework_role *framework_role = framework->roles[i];
        bool wants_offers =
            framework->peer && !framework->is_stalled && !framework_role->suppressed;
        drf_set_tier(master, framework_role->account.leaf,
                     wants_offers ? tier_of(framework) : TIERS);
        if (!wants_offers)
            earmark_end(master, framework_role);
    }
}

void tiers_update(struct master *master, struct framework *framework)
{
    rank(master, framework);
    for (size_t i = 0; i < framework->role_count; i++)
        worklist_search_for(master, framework->roles[i]);
    master->allocator->must_visit_overdue |= tiers_wants_offers(framework);
}

bool tiers_wants_offers(const struct framework *framework)
{
    bool wants_offers = false;
    for (size_t i = 0; framework->peer && !framework->is_stalled && i < framework->role_count; i++)
        wants_offers |= !framework->roles[i]->suppressed;
    return wants_offers;
}

void tiers_note_answer(struct master *master, struct framework *framework, enum offer_answer answer)
{
    enum tier before = tier_of(framework);
    framework->unanswered = answer == ANSWER_NONE ? framework->unanswered + 1 : 0;
    if (answer != ANSWER_DECLINED)
        framework->allocation->declines = 0;
    else if (framework->allocation->declines < DECLINES_TO_GO_LAST)
        framework->allocation->declines++;
    framework->allocation->is_launching = answer == ANSWER_USED || answer == ANSWER_REVIVED ||
                                          (answer == ANSWER_NEW && framework->tasks.count);
    framework->allocation->has_launched =
        answer == ANSWER_USED || (framework->allocation->has_launched && answer != ANSWER_NEW);
    if (answer == ANSWER_USED || answer == ANSWER_DECLINED)
        framework->allocation->answered_ms = MAX(master->timers.now_ms, 1);
    /* A new framework of a user who has wasted an offer may be one more that hangs, so it waits
     * behind those that came before. */
    if (answer == ANSWER_NEW && framework->user->has_wasted_offer) {
        for (size_t i = 0; i < framework->role_count; i++)
            drf_queue_last(framework->roles[i]->account.leaf);
    }
    if (before == TIER_SILENT && !framework->unanswered)
        tiers_update(master, framework);
    else if (before != tier_of(framework))
        rank(master, framework);
}
