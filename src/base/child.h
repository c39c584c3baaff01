/* child.h: runs a program without a shell and without blocking the loop. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

typedef struct ChildResult {
    int status;        /* the exit status, or -1 */
    const char *error; /* why there is none: not found, timed out, killed by a signal */
    bool started, not_found;
    const char *output, *diagnostics; /* standard output and standard error, each bounded */
} ChildResult;

typedef struct ChildRequest {
    char *const *argv;        /* argv[0] is looked up in PATH */
    char *const *environment; /* NAME=VALUE, added to ours less the service manager's own variables */
    const char *input;
    Usec timeout;            /* then its whole process group is killed */
    bool without_proxy;      /* leaves our proxy variables out too */
    bool needs_whole_output; /* past the bound it is killed too; otherwise the rest is dropped */
    void (*done)(void *userdata, const ChildResult *result);
    void *userdata;
} ChildRequest;

typedef struct Child Child;

/* done always comes from the loop, and frees the child. child_cancel kills it and calls nothing back. */
Child *child_start(const ChildRequest *request);
void child_cancel(Child *child);
