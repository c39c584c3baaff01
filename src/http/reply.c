/* A reply as it arrives, whichever way the call went. */
#include <strings.h>

#include "http/private.h"

#define DEFAULT_LIMIT ((size_t)16 << 20)
#define ERROR_PAGE_LIMIT ((size_t)64 << 10)

static bool succeeded(const HttpCall *call) {
    return call->reply.status / 100 == 2;
}

static Usec parse_date(const char *text) {
    time_t seconds = curl_getdate(text, NULL);
    return seconds > 0 && seconds < NEVER / SECOND / 2 ? seconds * SECOND : 0;
}

static Usec parse_retry_after(const char *text) {
    int64_t seconds;
    if (parse_integer(text, &seconds) >= 0)
        return MIN(MAX(seconds, 0), DAY / SECOND) * SECOND;
    Usec wait = parse_date(text) - clock_wall();
    return MIN(MAX(wait, 0), DAY);
}

void http_call_take_header(HttpCall *call, const char *name, const char *value) {
    call->active_at = clock_boot();
    if (strcasecmp(name, "Content-Type") == 0)
        text_set(&call->content_type, value);
    else if (strcasecmp(name, "Date") == 0)
        call->reply.date = parse_date(value);
    else if (strcasecmp(name, "Retry-After") == 0)
        call->reply.retry_after = parse_retry_after(value);
}

bool http_call_begin_reply(HttpCall *call, int status) {
    call->active_at = clock_boot();
    if (status < 200)
        return true;
    call->reply.status = status;
    call->reply.content_type = call->content_type;
    if (call->request.watch && succeeded(call))
        call->deadline = usec_add(clock_boot(), call->request.timeout);
    return !call->request.stream || !succeeded(call) ||
           call->request.stream(call->request.userdata, &call->reply, "", 0) >= 0;
}

bool http_call_take_body(HttpCall *call, const char *bytes, size_t size) {
    call->active_at = clock_boot();
    if (!succeeded(call)) {
        buffer_add(&call->received, bytes, MIN(size, ERROR_PAGE_LIMIT - call->received.size));
        call->clipped = call->received.size == ERROR_PAGE_LIMIT;
        return !call->clipped;
    }
    if (call->request.stream)
        return call->request.stream(call->request.userdata, &call->reply, bytes, size) >= 0;

    size_t limit = call->request.limit ? call->request.limit : DEFAULT_LIMIT;
    if (size > limit - call->received.size) {
        text_setf(&call->error, "the reply is larger than %zu bytes", limit);
        return false;
    }
    buffer_add(&call->received, bytes, size);
    return true;
}
