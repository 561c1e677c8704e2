/* A style of JSON for scripts: lists are there even when empty, and resources and attributes are
 * objects from name to value, such as {"cpus": 8, "ports": "[31000-32000]"}, rather than Mesos's
 * messages. Pass it to json_write_message. */
#pragma once

#include "common/codec/json.h"

extern const struct json_style plain_json;
