/* What makes a task's health check or check invalid. */
#pragma once

#include "master/core/calls/validate.h"

int check_checks(const struct candidate *candidate, struct error *err);
