#include "reapctl/admin.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/text.h"
#include "base/uid.h"
#include "kube/pem.h"

#define TOKEN_PATIENCE (30 * SECOND)
#define TOKEN_POLL (200 * MSEC)

typedef struct Answer {
    bool came;
    int result;
    json_object *json;
    char **error;
} Answer;

static void on_reply(void *userdata, const KubeReply *reply) {
    Answer *answer = userdata;
    answer->came = true;
    if (reply->error)
        answer->result = fail(answer->error,
                              reply->gone            ? -ENOENT
                              : reply->status == 403 ? -EACCES
                                                     : -EIO,
                              "%s", reply->error);
    else if (json_parse(reply->body, reply->size, &answer->json, NULL) < 0 || !json_get_string(answer->json, "kind"))
        answer->result = fail(answer->error, -EBADMSG, "the answer did not come from an API server");
}

static bool has_come(void *userdata) {
    return ((Answer *)userdata)->came;
}

int request_and_wait(KubeClient *client, const char *method, const char *path, json_object *body, json_object **ret,
                     char **error) {
    Answer answer = { .error = error };
    const KubeRequest request = {
        .method = method,
        .path = path,
        .content_type = streq(method, "PATCH") ? "application/apply-patch+yaml" : NULL,
        .body = body,
        .timeout = MINUTE,
        .done = on_reply,
        .userdata = &answer,
    };
    kube_request(client, &request);
    loop_run_until(has_come, &answer, NEVER);
    if (ret && answer.result >= 0)
        *ret = MOVE(answer.json);
    json_object_put(answer.json);
    return answer.result;
}

static char *collection_path(const char *api_version, const char *kind, const char *namespace) {
    Buffer path = { 0 };
    buffer_printf(&path, "/%s/%s", strchr(api_version, '/') ? "apis" : "api", api_version);
    CLEANUP_FREE char *escaped = namespace ? text_url_encode(namespace) : NULL;
    if (escaped)
        buffer_printf(&path, "/namespaces/%s", escaped);
    buffer_add_text(&path, "/");
    for (const char *letter = kind; *letter; letter++)
        buffer_printf(&path, "%c", tolower((unsigned char)*letter));
    buffer_add_text(&path, "s");
    return buffer_take(&path);
}

static char *manifest_path(json_object *manifest) {
    CLEANUP_FREE char *collection =
        collection_path(json_get_string(manifest, "apiVersion"), json_get_string(manifest, "kind"),
                        json_get_metadata(manifest, "namespace"));
    CLEANUP_FREE char *name = text_url_encode(or_else(json_get_metadata(manifest, "name"), "-"));
    return xasprintf("%s/%s", collection, name);
}

char *manifest_title(json_object *manifest) {
    const char *namespace = json_get_metadata(manifest, "namespace");
    return xasprintf("%s %s%s%s", json_get_string(manifest, "kind"), or_else(namespace, ""), namespace ? "/" : "",
                     or_else(json_get_metadata(manifest, "name"), ""));
}

static int fail_on(json_object *manifest, const char *verb, int r, char **error) {
    CLEANUP_FREE char *title = manifest_title(manifest);
    return r < 0 ? fail(error, r, "cannot %s %s: %s", verb, title, *error) : 0;
}

static bool contains(json_object *present, json_object *wanted) {
    if (!json_object_is_type(wanted, json_type_object))
        return json_object_equal(present, wanted);
    json_object_object_foreach(wanted, key, value) {
        if (!contains(json_object_object_get(present, key), value))
            return false;
    }
    return true;
}

int manifest_is_applied(KubeClient *admin, json_object *manifest, char **error) {
    CLEANUP_FREE char *path = manifest_path(manifest);
    CLEANUP_JSON json_object *present = NULL;
    int r = request_and_wait(admin, "GET", path, NULL, &present, error);
    if (r < 0)
        return r == -ENOENT ? 0 : fail_on(manifest, "read", r, error);
    return contains(present, manifest);
}

int manifest_apply(KubeClient *admin, json_object *manifest, char **error) {
    CLEANUP_FREE char *path = manifest_path(manifest);
    text_setf(&path, "%s?fieldManager=reapctl&force=true", path);
    return fail_on(manifest, "apply", request_and_wait(admin, "PATCH", path, manifest, NULL, error), error);
}

int manifest_delete(KubeClient *admin, json_object *manifest, char **error) {
    CLEANUP_FREE char *path = manifest_path(manifest);
    int r = request_and_wait(admin, "DELETE", path, NULL, NULL, error);
    return r == -ENOENT ? 0 : fail_on(manifest, "delete", r, error);
}

/* Adds the account's objects of one kind to FOUND. A list leaves the kind out of its items. */
static int list_owned(KubeClient *admin, const Account *account, const char *api_version, const char *kind,
                      const char *namespace, json_object *found, char **error) {
    CLEANUP_FREE char *selector = account_selector(account), *escaped = text_url_encode(selector);
    CLEANUP_FREE char *path = collection_path(api_version, kind, namespace);
    CLEANUP_JSON json_object *list = NULL;
    text_setf(&path, "%s?labelSelector=%s", path, escaped);
    int r = request_and_wait(admin, "GET", path, NULL, &list, error);
    if (r < 0)
        return fail(error, r, "cannot list %ss: %s", kind, *error);

    json_object *item = NULL;
    JSON_FOREACH(item, json_get_array(list, "items")) {
        if (!json_get_metadata(item, "name"))
            continue;
        json_set_string(item, "apiVersion", api_version);
        json_set_string(item, "kind", kind);
        json_append(found, json_object_get(item));
    }
    return 0;
}

static bool is_among(json_object *manifest, json_object *manifests) {
    CLEANUP_FREE char *title = manifest_title(manifest);
    json_object *other = NULL;
    JSON_FOREACH(other, manifests) {
        CLEANUP_FREE char *other_title = manifest_title(other);
        if (streq(title, other_title))
            return true;
    }
    return false;
}

int find_obsolete(KubeClient *admin, const Account *account, json_object *wanted, json_object **ret, bool *ret_partial,
                  char **error) {
    static const char *const kinds[] = { "ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role" };
    CLEANUP_JSON json_object *found = json_new_array();
    ARRAY_FOREACH(kind, kinds, ELEMENTSOF(kinds)) {
        int r = list_owned(admin, account, RBAC_VERSION, *kind, NULL, found, error);
        if (r < 0 && r != -EACCES)
            return r;
        *ret_partial |= r < 0;
    }

    *ret = json_new_array();
    json_object *each = NULL;
    JSON_FOREACH(each, found)
        if (!is_among(each, wanted))
            json_append(*ret, json_object_get(each));
    return 0;
}

int check_account_is_free(KubeClient *admin, json_object *service_account, char **error) {
    CLEANUP_FREE char *path = manifest_path(service_account), *title = manifest_title(service_account);
    CLEANUP_JSON json_object *present = NULL;
    int r = request_and_wait(admin, "GET", path, NULL, &present, error);
    if (r < 0)
        return r == -ENOENT ? 0 : fail_on(service_account, "read", r, error);
    if (json_get_string(json_get_object(json_get_object(present, "metadata"), "labels"), ACCOUNT_LABEL))
        return 0;
    return fail(error, -EEXIST, "%s exists, and enroll did not make it. Choose another name with --account", title);
}

int list_secrets(KubeClient *admin, const Account *account, json_object **ret, char **error) {
    *ret = json_new_array();
    return list_owned(admin, account, "v1", "Secret", account->namespace, *ret, error);
}

int create_secret(KubeClient *admin, const Account *account, bool first, json_object **ret, char **error) {
    CLEANUP_JSON json_object *secret = account_secret(account);
    CLEANUP_FREE char *path = collection_path("v1", "Secret", account->namespace);
    CLEANUP_FREE char *name = xasprintf("%s-%.8s", json_get_metadata(secret, "name"), format_uid(uid_random()).text);
    if (!first)
        json_set_string(json_get_object(secret, "metadata"), "name", name);
    return fail_on(secret, "create", request_and_wait(admin, "POST", path, secret, ret, error), error);
}

char *secret_value(json_object *secret, const char *key) {
    const char *encoded = json_get_string(json_get_object(secret, "data"), key);
    return isempty(encoded) ? NULL : base64_decode(encoded);
}

int await_token(KubeClient *admin, json_object **secret, char **error) {
    CLEANUP_FREE char *path = manifest_path(*secret);
    for (Usec start = clock_boot(); !json_get_string(json_get_object(*secret, "data"), "token"); usleep(TOKEN_POLL)) {
        json_object *newer = NULL;
        int r = clock_boot() - start < TOKEN_PATIENCE
                    ? request_and_wait(admin, "GET", path, NULL, &newer, error)
                    : fail(error, -ETIMEDOUT, "it is still empty. Is kube-controller-manager running?");
        if (r < 0)
            return fail_on(*secret, "get a token from", r, error);
        json_object_put(*secret);
        *secret = newer;
    }
    return 0;
}
