#include "reapctl/admin.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/loop.h"
#include "base/uid.h"

#define TOKEN_PATIENCE (30 * SECOND)
#define TOKEN_POLL (200 * MSEC)

static void on_reply(void *userdata, const KubeReply *reply) {
    Answer *answer = userdata;
    if (reply->error)
        *answer = (Answer){ reply->gone            ? -ENOENT
                            : reply->status == 403 ? -EACCES
                            : reply->status == 404 ? -ENOTSUP
                                                   : -EIO,
                            textf("%s", reply->error) };
    else if (json_parse(reply->body, reply->size, &answer->json, NULL) < 0 ||
             !json_get_string(until_exit(answer->json), "kind"))
        *answer = (Answer){ -EBADMSG, "the answer did not come from an API server" };
}

static bool has_come(void *userdata) {
    const Answer *answer = userdata;
    return answer->json || answer->error;
}

Answer request_and_wait(KubeClient *client, const char *method, const char *path, json_object *body) {
    Answer answer = { 0 };
    const KubeRequest request = {
        .method = method,
        .path = path,
        .content_type = streq(method, "PATCH") && json_get_string(body, "kind") ? "application/apply-patch+yaml" : NULL,
        .body = body,
        .timeout = MINUTE,
        .done = on_reply,
        .userdata = &answer,
    };
    kube_request(client, &request);
    loop_run_until(has_come, &answer, NEVER);
    return answer;
}

static const char *escaped(const char *text) {
    return until_exit(text_url_encode(text));
}

static const char *collection_path(const char *api_version, const char *kind, const char *namespace) {
    char *resource =
        until_exit(endswith(kind, "y") ? xasprintf("%.*sies", (int)strlen(kind) - 1, kind) : xasprintf("%ss", kind));
    for (char *letter = resource; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return textf("/%s/%s%s/%s", strchr(api_version, '/') ? "apis" : "api", api_version,
                 namespace ? textf("/namespaces/%s", escaped(namespace)) : "", resource);
}

static const char *manifest_path(json_object *manifest) {
    const char *collection = collection_path(json_get_string(manifest, "apiVersion"), json_get_string(manifest, "kind"),
                                             json_get_metadata(manifest, "namespace"));
    return textf("%s/%s", collection, escaped(or_else(json_get_metadata(manifest, "name"), "-")));
}

const char *manifest_title(json_object *manifest) {
    const char *namespace = json_get_metadata(manifest, "namespace");
    return textf("%s %s%s%s", json_get_string(manifest, "kind"), or_else(namespace, ""), namespace ? "/" : "",
                 or_else(json_get_metadata(manifest, "name"), ""));
}

static json_object *require(Answer answer, const char *verb, json_object *manifest) {
    if (answer.error)
        die(EXIT_FAILURE, "cannot %s %s: %s", verb, manifest_title(manifest), answer.error);
    return answer.json;
}

json_object *manifest_read(KubeClient *admin, json_object *manifest) {
    Answer answer = request_and_wait(admin, "GET", manifest_path(manifest), NULL);
    return answer.result == -ENOENT ? NULL : require(answer, "read", manifest);
}

bool manifest_apply(KubeClient *admin, json_object *manifest, bool dry_run) {
    const char *path = textf("%s?fieldManager=reapctl&force=true", manifest_path(manifest));
    bool differs = !json_contains(manifest_read(admin, manifest), manifest);
    if (differs && !dry_run)
        require(request_and_wait(admin, "PATCH", path, manifest), "apply", manifest);
    return differs;
}

const char *manifest_delete(KubeClient *admin, json_object *manifest) {
    Answer answer = request_and_wait(admin, "DELETE", manifest_path(manifest), NULL);
    bool gone = !answer.error || answer.result == -ENOENT;
    return gone ? NULL : textf("cannot delete %s: %s", manifest_title(manifest), answer.error);
}

json_object *list_owned(KubeClient *admin, const Account *account, const char *kind, bool *ret_forbidden) {
    json_object *found = until_exit(json_new_array());
    const char *selector = textf(ACCOUNT_LABEL "=%s," NAMESPACE_LABEL "=%s", account->name, account->namespace);
    bool secrets = streq(kind, "Secret");
    const char *api_version = secrets ? "v1" : startswith(kind, ADMISSION_POLICY) ? ADMISSION_VERSION : RBAC_VERSION;
    const char *collection = collection_path(api_version, kind, secrets ? account->namespace : NULL);
    Answer answer = request_and_wait(admin, "GET", textf("%s?labelSelector=%s", collection, escaped(selector)), NULL);
    if (answer.result == -EACCES && ret_forbidden)
        *ret_forbidden = true;
    else if (answer.error && !(answer.result == -ENOTSUP && startswith(kind, ADMISSION_POLICY)))
        die(EXIT_FAILURE, "cannot list the account's objects of the kind %s: %s", kind, answer.error);

    /* A list leaves the kind out of its items. */
    json_object *item = NULL;
    JSON_FOREACH(item, json_get_array(answer.json, "items")) {
        if (!json_get_metadata(item, "name"))
            continue;
        json_set_string(item, "apiVersion", api_version);
        json_set_string(item, "kind", kind);
        json_append(found, json_object_get(item));
    }
    return found;
}

json_object *find_obsolete(KubeClient *admin, const Account *account, json_object *wanted, bool *ret_partial) {
    /* The policy goes last, so that no right is ever without it. */
    static const char *const kinds[] = {
        "ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role", "ValidatingAdmissionPolicyBinding", ADMISSION_POLICY
    };
    json_object *obsolete = until_exit(json_new_array()), *each = NULL;
    CLEANUP_STRV char **titles = NULL;
    JSON_FOREACH(each, wanted)
        strv_add(&titles, manifest_title(each));

    ARRAY_FOREACH(kind, kinds, ELEMENTSOF(kinds)) {
        json_object *found = list_owned(admin, account, *kind, ret_partial);
        JSON_FOREACH(each, found)
            if (!strv_contains(titles, manifest_title(each)))
                json_append(obsolete, json_object_get(each));
    }
    return obsolete;
}

json_object *read_account(KubeClient *admin, const Account *account) {
    json_object *present = manifest_read(admin, until_exit(account_service_account(account)));
    if (present && !json_get_string(json_get_object(json_get_object(present, "metadata"), "labels"), ACCOUNT_LABEL))
        die(EXIT_FAILURE, "%s exists, and enroll did not make it. Choose another name with --account",
            manifest_title(present));
    return present;
}

const char *other_host_of(json_object *service_account, const Config *config) {
    json_object *annotations = json_get_object(json_get_object(service_account, "metadata"), "annotations");
    const char *host = json_get_string(annotations, HOST_ANNOTATION);
    return streq(host, account_name_for_host(config)) ? NULL : host;
}

json_object *find_all_of(KubeClient *admin, const Account *account, bool *ret_partial) {
    json_object *all = until_exit(json_new_array()), *each = NULL;
    json_object *secrets = list_owned(admin, account, "Secret", NULL), *present = read_account(admin, account);
    json_object *rights = find_obsolete(admin, account, NULL, ret_partial);
    JSON_FOREACH(each, secrets)
        json_append(all, json_object_get(each));
    JSON_FOREACH(each, rights)
        json_append(all, json_object_get(each));
    if (present)
        json_append(all, json_object_get(present));
    return all;
}

Answer try_policies(KubeClient *admin) {
    const char *collection = collection_path(ADMISSION_VERSION, ADMISSION_POLICY, NULL);
    return request_and_wait(admin, "GET", textf("%s?limit=1", collection), NULL);
}

json_object *create_secret(KubeClient *admin, const Account *account, bool first) {
    CLEANUP_JSON json_object *secret = account_secret(account);
    const char *name = textf("%s-%.8s", json_get_metadata(secret, "name"), format_uid(uid_random()).text);
    if (!first)
        json_set_string(json_get_object(secret, "metadata"), "name", name);
    return require(request_and_wait(admin, "POST", collection_path("v1", "Secret", account->namespace), secret),
                   "create", secret);
}

const char *secret_value(json_object *secret, const char *key) {
    const char *encoded = json_get_string(json_get_object(secret, "data"), key);
    return isempty(encoded) ? NULL : until_exit(base64_decode(encoded));
}

const char *await_token(KubeClient *admin, json_object **secret) {
    for (Usec start = clock_boot(); !json_get_string(json_get_object(*secret, "data"), "token"); usleep(TOKEN_POLL)) {
        Answer answer = clock_boot() - start < TOKEN_PATIENCE
                            ? request_and_wait(admin, "GET", manifest_path(*secret), NULL)
                            : (Answer){ -ETIMEDOUT, "it is still empty. Is kube-controller-manager running?" };
        if (answer.error)
            return textf("cannot get a token from %s: %s", manifest_title(*secret), answer.error);
        *secret = answer.json;
    }
    return NULL;
}
