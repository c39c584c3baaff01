/* http.h: non-blocking HTTP on libcurl's multi interface. TLS is verified, and redirects are not followed.
 * Callbacks come from the loop, never from inside the call that started the request, and may start or cancel any
 * request. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

/* How to reach a server. Certificates and keys are PEM text; NULL is the default. */
typedef struct HttpOptions {
    const char *ca, *certificate, *key;
    const char *tls_server_name, *proxy;
    bool insecure;
} HttpOptions;

typedef struct HttpReply {
    int status;        /* 0 if no whole reply came */
    const char *error; /* why not; never holds the URL */
    bool sent;         /* false only if the request certainly never left */
    bool timed_out;
    const char *content_type;
    const char *body; /* NUL-terminated; empty if it was streamed */
    size_t size;
    Usec date, retry_after; /* from those headers, or 0 */
} HttpReply;

typedef struct HttpRequest {
    const char *method; /* NULL is GET */
    const char *url;
    char *const *headers; /* each "Name: value" */
    const char *body;     /* a request with a body is never sent twice */
    Usec timeout;         /* of the whole request, or of a watch from its headers on; 0 is 30 s */
    Usec idle_timeout;    /* optional: the longest silence; for a watch, only before its headers */
    bool bulk;            /* megabytes are expected, so a large buffer pays */
    /* A request that times out ends the watches on the same server, and later requests use a new connection. */
    bool watch;    /* long, and mostly idle */
    bool may_hang; /* its timeout says nothing about the connection, so it shares none */
    size_t limit;  /* of a body that is not streamed; 0 is 16 MiB */
    /* Optional: takes a 2xx body piece by piece, first with SIZE 0 when the headers are in. A negative result ends
     * the request. It runs inside libcurl, so it must not start or cancel requests. */
    int (*stream)(void *userdata, const HttpReply *head, const char *bytes, size_t size);
    /* Optional: asked, inside libcurl, just before the head and the body leave. False ends the request unsent. */
    bool (*may_send)(void *userdata);
    void (*done)(void *userdata, const HttpReply *reply);
    void *userdata;
} HttpRequest;

/* scheme://host:port, or NULL unless TEXT is a valid http or https URL. */
char *http_origin(const char *text);

typedef struct HttpClient HttpClient;
typedef struct HttpCall HttpCall;

HttpClient *http_client_new(const HttpOptions *options);
void http_client_free(HttpClient *client); /* cancels its calls */
/* Later requests use these options on new connections. Running ones go on. */
void http_client_configure(HttpClient *client, const HttpOptions *options);

/* Copies the request. The call is freed after done, or by http_cancel, which calls nothing back. */
HttpCall *http_start(HttpClient *client, const HttpRequest *request);
void http_cancel(HttpCall *call);
