#include "common/metrics/prometheus.h"

#include <inttypes.h>

#include "common/base/text.h"

static void write_heading(struct prometheus *page, const char *name, const char *help,
                          const char *type)
{
    page->family = name;
    buf_printf(page->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void prometheus_family(struct prometheus *page, const char *name, const char *help)
{
    write_heading(page, name, help, text_equal(strrchr(name, '_'), "_total") ? "counter" : "gauge");
}

static void write_label_value(struct buf *out, const char *value)
{
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            buf_putc(out, '\\');
        buf_add(out, *value == '\n' ? "n" : value, 1);
    }
}

void prometheus_sample(struct prometheus *page, const char *const *labels, double value)
{
    buf_puts(page->out, page->family);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        buf_printf(page->out, "%c%s=\"", i ? ',' : '{', labels[i]);
        write_label_value(page->out, labels[i + 1]);
        buf_puts(page->out, labels[i + 2] ? "\"" : "\"}");
    }
    buf_printf(page->out, " %.15g\n", value);
}

void prometheus_single(struct prometheus *page, const char *name, const char *help, double value)
{
    prometheus_family(page, name, help);
    prometheus_sample(page, NULL, value);
}

void prometheus_histogram(struct prometheus *page, const char *name, const char *help,
                          const struct histogram *histogram)
{
    uint64_t so_far = 0;
    write_heading(page, name, help, "histogram");
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        so_far += histogram->counts[i];
        buf_printf(page->out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                   (double)histogram_bounds_ms[i] / 1000, so_far);
    }
    buf_printf(page->out,
               "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.15g\n%s_count %" PRIu64 "\n", name,
               histogram->count, name, (double)histogram->sum_ms / 1000, name, histogram->count);
}
