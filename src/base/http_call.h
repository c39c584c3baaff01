/* http_call.h: the inside of http.h. One request as a libcurl transfer: its options, and what libcurl calls back. */
#pragma once

#include "base/http_link.h"
#include "base/text.h"

typedef enum HttpPhase {
    HTTP_QUEUED,
    HTTP_RUNNING,
    HTTP_ENDED,
} HttpPhase;

struct HttpCall {
    TAILQ_ENTRY(HttpCall) siblings;
    HttpClient *client;
    HttpLink *link;
    HttpRequest request; /* without its strings; done is NULL once nobody waits for it */
    HttpPhase phase;
    Timer timer;
    Usec deadline, heard_at;

    /* An ended call keeps its transfer while a name is being resolved, since removing it would wait for that. */
    CURL *easy;
    bool resolving;
    bool clipped; /* the rest of a long error page was not waited for */
    struct curl_slist *headers;
    char curl_error[CURL_ERROR_SIZE];

    char *body;
    size_t body_size, body_sent;

    HttpReply reply;
    char *error, *content_type;
    Buffer received;
};

void http_call_prepare(HttpCall *call, const HttpRequest *request);
bool http_call_connected(const HttpCall *call);
const char *http_call_explain(const HttpCall *call, CURLcode code);
