/* listener.h: a small HTTP server on the loop, for GET and HEAD. No client can make it wait. */
#pragma once

#include "base/memory.h"

typedef struct Listener Listener;

typedef struct Page {
    unsigned status;
    const char *content_type; /* NULL is plain text */
    char *body;               /* taken over */
} Page;

typedef Page (*PageSource)(void *userdata, const char *path);

/* ADDRESS is HOST:PORT, [HOST]:PORT, or :PORT for every address. */
int listener_new(const char *address, PageSource source, void *userdata, Listener **ret, char **error);
void listener_free(Listener *listener);
unsigned listener_port(const Listener *listener); /* the kernel's choice, if ADDRESS had the port 0 */
