/* What a master forgets, if it starts with its clock right or far ahead. */
#include "master/core/master.h"
#include "tests/unit/unit.h"

#define DAYS(count) ((int64_t)(count)*DAY_MS)

static void note_erasure(void *erased, const void *message)
{
    const MasterRecord *record = message;
    if (record->erase && record->row_case == MASTER_RECORD_ROW_TOKENS)
        buf_printf(erased, "%s ", record->tokens->digest);
    if (record->erase && record->row_case == MASTER_RECORD_ROW_CERTIFICATES)
        buf_printf(erased, "%s ", record->certificates->serial);
}

static void end_batch(void *context UNUSED, uint64_t batch UNUSED)
{
}

static void restore_certificate(struct master *master, const char *serial, const char *revoked)
{
    struct error err;
    CertificateRow *row = MSG(CertificateRow, .serial = serial, .kind = "user", .name = "ann",
                              .key_digest = "k", SET(expires_ms, DAYS(10)), .revoked = revoked);
    MasterRecord *record =
        MSG(MasterRecord, .row_case = MASTER_RECORD_ROW_CERTIFICATES, .certificates = row);
    REQUIRE_OK(master_restore(master, record, &err) == 0, err);
}

/* Everything expires on day 10. */
static const struct {
    const char *name;
    int start_day, days_running, days_set_forward;
    const char *erased;
} cases[] = {
    { "within a week of the expiry", 0, 16, 0, "" },
    { "after that", 0, 18, 0, "token unrevoked " },
    { "after a restart", 16, 2, 0, "token unrevoked " },
    { "started ahead", 400, 30, 0, "" },
    { "set forward", 0, 16, 400, "" },
    { "after a long time down", 400, 100, 0, "token unrevoked " },
};

TEST_ROWS(credentials_are_swept_only_when_time_has_really_passed, cases)
{
    AUTO_BUF struct buf erased = { 0 };
    struct error err;
    struct instant now = { .wall_ms = DAYS(cases[_i].start_day) };
    struct master_config config = { .hostname = "m",
                                    .ip = "127.0.0.1",
                                    .min_allocatable_resources = "cpus:1",
                                    .agent_certificate_lifetime_ms = DAYS(90) };
    struct master_io io = {
        .store = { .context = &erased, .write = note_erasure, .end_batch = end_batch }
    };
    struct master *master = master_create(&config, &io, now, &err);
    REQUIRE_OK(master, err);
    MasterRecord *token =
        MSG(MasterRecord, .row_case = MASTER_RECORD_ROW_TOKENS,
            .tokens = MSG(TokenRow, .digest = "token", SET(expires_ms, DAYS(10))));
    REQUIRE_OK(master_restore(master, token, &err) == 0, err);
    restore_certificate(master, "unrevoked", NULL);
    restore_certificate(master, "revoked", "by root");
    REQUIRE_OK(master_finish_restore(master, &err) == 0, err);
    now.wall_ms += DAYS(cases[_i].days_set_forward);
    while (now.monotonic_ms < DAYS(cases[_i].days_running)) {
        int64_t step_ms = master_settle(master, now) - now.monotonic_ms;
        now.monotonic_ms += step_ms;
        now.wall_ms += step_ms;
    }
    expect_outcome(cases[_i].name, buf_text(&erased), cases[_i].erased);
    master_destroy(master);
}
