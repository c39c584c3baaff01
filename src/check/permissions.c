/* Asks the API server for each permission that the configuration needs. */
#include "base/text.h"
#include "check/check.h"
#include "check/rights.h"

#define REVIEWS "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
#define ASKED_AT_ONCE 8

typedef struct Permission {
    struct Reviews *reviews;
    json_object *review;
    const char *complaint; /* if the answer is no */
    Grade grade;
    bool denied;
} Permission;

typedef struct Reviews {
    const CheckScope *check;
    const char *error;
    Permission *permissions;
    size_t count, asked, answered;
} Reviews;

static json_object *review_of(const Right *right) {
    CLEANUP_STRV char **parts = strv_split(right->resource, "/");
    json_object *review = json_new_object();
    json_set_string(review, "apiVersion", "authorization.k8s.io/v1");
    json_set_string(review, "kind", "SelfSubjectAccessReview");
    json_object *what = json_set(json_set(review, "spec", json_new_object()), "resourceAttributes", json_new_object());
    json_set_string(what, "verb", right->verb);
    json_set_string(what, "group", right->group);
    json_set_string(what, "resource", parts[0]);
    json_set_string(what, "subresource", parts[1]);
    json_set_string(what, "namespace", right->namespace);
    json_set_string(what, "name", right->name);
    return review;
}

static char *complaint_about(const Right *right) {
    Buffer text = { 0 };
    buffer_printf(&text, "may not %s %s", right->verb, right->resource);
    if (right->name && !streq(right->name, right->namespace))
        buffer_printf(&text, " named %s", right->name);
    if (right->namespace)
        buffer_printf(&text, " in namespace %s", right->namespace);
    buffer_printf(&text, ", which it needs to %s%s", right->purpose,
                  right->need == NEED_WHEN_LIVE ? " once DryRun is off" : "");
    return buffer_take(&text);
}

static void conclude(Reviews *reviews) {
    const CheckScope *check = reviews->check;
    size_t denied = 0;
    ARRAY_FOREACH(permission, reviews->permissions, reviews->count)
        if (permission->denied) {
            add_finding(check, "permissions", permission->grade, "%s", permission->complaint);
            denied++;
        }

    if (reviews->error)
        add_finding(check, "permissions", GRADE_PROBLEM, "cannot ask what is allowed: %s", reviews->error);
    else if (denied == 0)
        add_finding(check, "permissions", GRADE_OK, "all %zu that it needs are granted", reviews->count);
}

static void ask_more(Reviews *reviews);

static void on_answer(void *userdata, const KubeReply *reply, json_object *review) {
    Permission *permission = userdata;
    Reviews *reviews = permission->reviews;
    if (json_get_object(review, "status"))
        permission->denied = !json_get_bool(json_get_object(review, "status"), "allowed");
    else
        reviews->error = call_copy(reviews->check->call, or_else(reply->error, "the answer is no review"));
    reviews->answered++;
    ask_more(reviews);
}

static void ask_more(Reviews *reviews) {
    while (!reviews->error && reviews->asked < MIN(reviews->count, reviews->answered + ASKED_AT_ONCE)) {
        Permission *permission = &reviews->permissions[reviews->asked++];
        const KubeRequest request = { "POST", REVIEWS, .body = permission->review, .userdata = permission };
        check_request(reviews->check, request, on_answer);
    }
    if (reviews->answered == reviews->asked)
        conclude(reviews);
}

void check_permissions(CheckScope *check, const Cluster *cluster) {
    CLEANUP(rights_done) Rights rights = rights_needed(cluster->settings, cluster->config);
    Reviews *reviews = CALL_NEW(check->call, Reviews);
    *reviews =
        (Reviews){ check, .permissions = call_defer(check->call, free, xcalloc(rights.count, sizeof(Permission))) };

    Need pressing = cluster->read_only ? NEED_TO_READ : NEED_NOW;
    ARRAY_FOREACH(right, rights.items, rights.count)
        reviews->permissions[reviews->count++] = (Permission){
            reviews,
            call_keep(check->call, review_of(right)),
            call_defer(check->call, free, complaint_about(right)),
            right->need <= pressing ? GRADE_PROBLEM : GRADE_WARNING,
        };
    ask_more(reviews);
}
