/* TOKEN_ID_LENGTH is in identity.h. */
#pragma once

#include "common/model/identity.h"
