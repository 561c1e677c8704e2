/* Checks what libarchive leaves unchecked in a zip file. */
#pragma once

#include "common/base/error.h"

/* No checksum covers an entry's name or size, but the file states them twice: before the data, and
 * in the central directory. This compares the two, and checks the CRC of each symbolic link. */
int zip_check(int fd, struct error *err);
