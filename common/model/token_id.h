/* A join token's id is the start of its SHA-256, and so tells nothing of its secret. */
#pragma once

enum { TOKEN_ID_LENGTH = 12 };
