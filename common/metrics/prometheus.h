/* Writes Prometheus's text format into the caller's buffer. Start a family, then give its samples;
 * the family's name is borrowed until the next. */
#pragma once

#include "common/base/buf.h"
#include "common/base/histogram.h"

#define PROMETHEUS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct prometheus {
    struct buf *out;
    const char *family;
};

/* Takes pairs of name and value. A value may be any text. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A name that ends in _total is a counter's, and any other a gauge's. */
void prometheus_family(struct prometheus *page, const char *name, const char *help);
void prometheus_sample(struct prometheus *page, const char *const *labels, double value);
/* Each of these writes a whole family. */
void prometheus_single(struct prometheus *page, const char *name, const char *help, double value);
void prometheus_histogram(struct prometheus *page, const char *name, const char *help,
                          const struct histogram *histogram);
