-- The first fields of NGINX's request and connection. NGINX does not promise their layout.
local ffi = require("ffi")

ffi.cdef([[
  typedef struct { void *data, *read, *write; int fd; void *before[5]; int64_t sent; } genkan_connection_t;
  typedef struct { uintptr_t status; intptr_t response_time, connect_time, header_time; } genkan_attempt_t;
  typedef struct { genkan_attempt_t *first; uintptr_t count; } genkan_attempts_t;
  typedef struct {
    uint32_t signature; genkan_connection_t *connection; void *between[8]; genkan_attempts_t *attempts;
  } genkan_request_t;
]])

return { Request = ffi.typeof("genkan_request_t *") }
