/* object.h: objects and records, as the command line spells them and as lists show them. */
#pragma once

#include "call/target.h"
#include "reapctl/session.h"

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
    { "actor", "NAME", "Only what this user, or reapd, did" },                        \
    { "held", NULL, "Only what is still held" },                                      \
    { "limit", "N", "At most this many, the newest; 0 is all" }
/* clang-format on */

/* The invocation's words, if it has any, with --cluster and -n. ns/NAME is the same as -n NAME. */
Target parse_target(const Invocation *invocation);
json_object *request_about(const Invocation *invocation, const char *command); /* request_new, with that target */
RecordFilter parse_filter(const Invocation *invocation);                       /* the target and FILTER_FLAGS */
int64_t parse_record_id(const Invocation *invocation, const char *word);

const char *object_text(json_object *about); /* shop/deploy/web, from the members kind, namespace and name */
const char *action_text(json_object *about); /* scale-down in 5m, from the members action and due */

/* As history prints them. A table has the newest MOST; JSON has all. */
void print_records(const Invocation *invocation, Store *store, RecordFilter filter, size_t most);
void print_preview(json_object *answer); /* what live rules would do: see fleet/preview.h */
