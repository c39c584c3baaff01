/* Checks the configuration, the state directory and, with --notify, each [Notify] section. */
#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "check/check.h"
#include "report/post.h"

static void check_files(CheckScope *check, const Config *running) {
    CLEANUP(config_freep) Config *saved = NULL;
    CLEANUP_FREE char *error = NULL;
    if (config_load(running->path, &saved, &error) < 0) {
        add_finding(check, "configuration", GRADE_PROBLEM,
                    "%s. reapd runs with its previous settings, and would not start again", error);
        return;
    }

    CLEANUP_JSON json_object *before = config_describe(running), *after = config_describe(saved);
    if (json_object_equal(before, after))
        add_finding(check, "configuration", GRADE_OK, "%s is valid", running->path);
    else
        add_finding(
            check, "configuration", GRADE_WARNING,
            "it has changed since reapd read it, and this check is of the old one. To apply it: reapctl reload");
    STRV_FOREACH(warning, saved->warnings)
        add_finding(check, "configuration", GRADE_WARNING, "%s", *warning);
}

static void check_history(CheckScope *check, const Fleet *fleet) {
    const char *directory = fleet->config->daemon.state_directory, *trouble = store_trouble(fleet->store);
    bool absent = access(directory, F_OK) < 0 && errno == ENOENT;
    if (!trouble && !absent && access(directory, W_OK) < 0)
        trouble = strerror(errno);

    if (trouble)
        add_finding(check, "history", GRADE_PROBLEM, "nothing can be recorded in %s, so nothing is done: %s", directory,
                    trouble);
    else
        add_finding(check, "history", GRADE_OK, "%s %s", directory,
                    absent ? "is made at the first start" : "can be written");
}

typedef struct Delivery {
    const CheckScope *check;
    const char *name;
    Post *post;
} Delivery;

static void on_posted(void *userdata, const PostOutcome *outcome) {
    Delivery *delivery = userdata;
    delivery->post = NULL;
    add_finding(delivery->check, "notify", outcome->error ? GRADE_PROBLEM : GRADE_OK, "[Notify %s]: %s", delivery->name,
                or_else(outcome->error, "the test message was delivered"));
    check_release(delivery->check);
}

static void cancel(void *delivery) {
    post_cancel(((Delivery *)delivery)->post);
}

static void send_tests(const CheckScope *check, Call *call) {
    const char *named = json_get_string(call->request, "cluster");
    Delivery *delivery = NULL;
    ARRAY_FOREACH(notify, call->fleet->config->notifies, call->fleet->config->n_notifies) {
        if (named && !config_names_cluster(notify->clusters, named))
            continue;
        delivery = call_defer(call, cancel, CALL_NEW(call, Delivery));
        *delivery = (Delivery){ check, call_copy(call, notify->name), post_test_message(notify, on_posted, delivery) };
        check_hold(check);
    }
    if (!delivery)
        add_finding(check, "notify", GRADE_PROBLEM, "there is no [Notify] section to send a test message to");
}

void check_host(CheckScope *check) {
    const Fleet *fleet = check->call->fleet;
    check_files(check, fleet->config);
    if (fleet->n_clusters == 0) {
        CLEANUP_FREE char *advice = no_such_cluster(fleet->config, NULL);
        add_finding(check, "configuration", GRADE_PROBLEM, "%s", advice);
    }
    check_history(check, fleet);
    if (json_get_bool(check->call->request, "notify"))
        send_tests(check, check->call);
}
