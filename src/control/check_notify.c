/* check --notify: a test message to each [Notify] section. */
#include "base/text.h"
#include "control/check.h"
#include "report/post.h"

typedef struct Delivery {
    Inspection *inspection;
    char *name;
    Post *post;
} Delivery;

static void delivery_free(void *pointer) {
    Delivery *delivery = pointer;
    post_cancel(delivery->post);
    free(delivery->name);
    free(delivery);
}

static void on_posted(void *userdata, const PostOutcome *outcome) {
    Delivery *delivery = userdata;
    delivery->post = NULL;
    add_finding(delivery->inspection, NULL, "notify", outcome->error ? GRADE_PROBLEM : GRADE_OK, "[Notify %s]: %s",
                delivery->name, or_else(outcome->error, "the test message was delivered"));
    inspection_release(delivery->inspection);
}

static void send_tests(Inspection *inspection) {
    Call *call = inspection->call;
    if (!json_get_bool(call->request, "notify"))
        return;

    const Config *config = call->fleet->config;
    const char *named = json_get_string(call->request, "cluster");
    size_t sent = 0;
    ARRAY_FOREACH(notify, config->notifies, config->n_notifies) {
        if (named && !config_names_cluster(notify->clusters, named))
            continue;
        Delivery *delivery = call_defer(call, delivery_free, NEW(Delivery));
        *delivery = (Delivery){ inspection, xstrdup(notify->name), post_test_message(notify, on_posted, delivery) };
        inspection_hold(inspection);
        sent++;
    }
    if (sent == 0)
        add_finding(inspection, NULL, "notify", GRADE_PROBLEM,
                    "there is no [Notify] section to send a test message to");
}

const Probe probe_notify = { .of_host = send_tests };
