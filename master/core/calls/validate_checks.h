/* Decides whether a task's health check and check are valid. */
#pragma once

#include "master/core/calls/validate.h"

int validate_checks(const struct proposed_task *proposed, struct error *err);
