/* object.h: an OBJECT and history's filters, as the command line spells them. */
#pragma once

#include "call/target.h"
#include "reapctl/command.h"

#define OBJECT_HELP                                                                                                    \
    "An OBJECT is spelled as for kubectl (deploy/web, deployment web, sts/db, cj/x, pod/p, node/n), or as history "    \
    "prints it (shop/deploy/web)."

/* clang-format off */
#define FILTER_FLAGS                                                                  \
    { "since", "TIME", "From this time: 2h, 03:00, yesterday, 2026-12-24 03:00" },    \
    { "until", "TIME", "Up to this time" },                                           \
    { "action", "ACTION", "Only these actions, such as scale-down,suspend" },         \
    { "result", "RESULT", "Only these: done, dry-run, withheld, failed, unknown" },   \
    { "policy", "NAME", "Only this policy's" },                                       \
    { "held", NULL, "Only what is still held" },                                      \
    { "limit", "N", "At most this many, the newest; 0 is all" }
/* clang-format on */

/* These return an exit status, having printed the error if it is not 0. Strings last as long as the process. */

/* The invocation's words, if it has any, with --cluster and -n. ns/NAME is the same as -n NAME. */
int parse_target(const Invocation *invocation, Target *ret);
/* request_new, with the target as parse_target reads it. */
int request_about(const Invocation *invocation, const char *command, json_object **ret);
int parse_filter(const Invocation *invocation, RecordFilter *ret); /* the target and FILTER_FLAGS */
int parse_record_id(const Invocation *invocation, const char *word, int64_t *ret);

char *object_text(json_object *about); /* shop/deploy/web, from the members kind, namespace and name */
