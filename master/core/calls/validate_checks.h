/* Decides whether a task's health check and check are valid. */
#pragma once

#include "master/core/calls/validate.h"

int check_checks(const struct candidate *candidate, struct error *err);
