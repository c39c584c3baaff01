/* Collects the findings, and answers once all are in. */
#include "base/text.h"
#include "check/check.h"

void add_finding(const CheckScope *check, const char *topic, Grade grade, const char *format, ...) {
    static const char *const grades[] = { [GRADE_OK] = "ok", [GRADE_WARNING] = "warning", [GRADE_PROBLEM] = "problem" };
    CLEANUP_FREE char *message = FORMATTED(format);
    json_object *list = json_get_array(check->findings->by_cluster, or_else(check->cluster, ""));
    json_object *finding = json_append(list, json_new_object());
    json_set_string(finding, "cluster", check->cluster);
    json_set_string(finding, "check", topic);
    json_set_string(finding, "result", grades[grade]);
    json_set_string(finding, "message", message);
}

void check_hold(const CheckScope *check) {
    check->findings->open++;
}

void check_release(const CheckScope *check) {
    if (--check->findings->open > 0)
        return;

    json_object *findings = json_new_array(), *finding = NULL;
    bool ok = true;
    json_object_object_foreach(check->findings->by_cluster, cluster, list) {
        (void)cluster;
        JSON_FOREACH(finding, list) {
            ok &= !streq(json_get_string(finding, "result"), "problem");
            json_append(findings, json_object_get(finding));
        }
    }
    json_object *answer = json_new_object();
    json_set_bool(answer, "ok", ok);
    json_set_bool(answer, "daemon", check->call->fleet->mode->watches);
    json_set(answer, "findings", findings);
    call_answer(check->call, answer);
}

typedef struct Request {
    const CheckScope *check;
    CheckReplied replied;
    void *userdata;
    KubeCall *call;
} Request;

static void on_reply(void *userdata, const KubeReply *reply) {
    Request *request = userdata;
    CLEANUP_JSON json_object *json = NULL;
    request->call = NULL;
    if (!reply->error)
        (void)json_parse(reply->body, reply->size, &json, NULL);
    request->replied(request->userdata, reply, json);
    check_release(request->check);
}

static void cancel(void *request) {
    kube_cancel(((Request *)request)->call);
}

void check_request(const CheckScope *check, KubeRequest request, CheckReplied replied) {
    Request *open = call_defer(check->call, cancel, CALL_NEW(check->call, Request));
    *open = (Request){ check, replied, request.userdata };
    request.done = on_reply;
    request.userdata = open;
    open->call = kube_request(check->client, &request);
    check_hold(check);
}
