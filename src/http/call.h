/* call.h: the inside of http.h. One request and its reply. It goes as a libcurl transfer, or on a trunk. */
#pragma once

#include "base/text.h"
#include "http/link.h"

typedef enum HttpPhase {
    HTTP_QUEUED,
    HTTP_RUNNING,
    HTTP_ENDED,
} HttpPhase;

#define HTTP_USER_AGENT PACKAGE_NAME "/" PACKAGE_VERSION

struct HttpCall {
    TAILQ_ENTRY(HttpCall) siblings;
    HttpCalls *list;
    HttpLink *link;
    HttpRequest request; /* without its strings; done is NULL once nobody waits for it */
    char *method, *url;
    char **headers;
    HttpPhase phase;
    Timer timer;
    Usec deadline, heard_at;

    /* An ended call keeps its transfer while a name is being resolved, since removing it would wait for that. */
    CURL *easy;
    bool resolving, connected;
    bool opens_trunk; /* the transfer only connects */
    struct curl_slist *curl_headers;
    char curl_error[CURL_ERROR_SIZE];

    /* Instead of a transfer. */
    HttpTrunk *trunk;
    LIST_ENTRY(HttpCall) fellows;
    int32_t stream;
    int64_t stream_status;
    bool alone; /* a trunk has failed it */

    char *body;
    size_t body_size, body_sent;

    HttpReply reply;
    char *error, *content_type;
    Buffer received;
    bool clipped; /* the rest of a long error page was not waited for */
};

/* Its life, in http_call.c. */
HttpCall *http_call_new(const HttpRequest *request);
void http_call_queue(HttpCall *call);
void http_call_run(HttpCall *call);
void http_call_end(HttpCall *call, const char *error); /* NULL for a whole reply */
/* Those that waited for a pilot that has failed would only fail in the same way, one after the other. */
void http_call_fail_queued(HttpLink *link, const char *error);
/* Nobody waits for it any longer. It is freed now, or once its transfer is gone. */
void http_call_release(HttpCall *call);

/* Its reply, in http_reply.c. False means that the rest is not wanted. */
void http_call_take_header(HttpCall *call, const char *name, const char *value);
bool http_call_begin_reply(HttpCall *call, int status);
bool http_call_take_body(HttpCall *call, const char *bytes, size_t size);

/* Its transfer, in http_transfer.c. */
void http_call_make_transfer(HttpCall *call);
void http_call_drop_transfer(HttpCall *call);
bool http_call_connected(const HttpCall *call);
const char *http_call_explain(const HttpCall *call, CURLcode code);
