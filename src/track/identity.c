#include "track/identity.h"

#include <errno.h>

#include "base/text.h"
#include "store/notes.h"

#define TOPIC "cluster"
#define KEY "identity"
#define SINCE_KEY "named"

void identity_set_since(Identity *identity, Usec since) {
    json_object *note = json_new_object();
    json_set_integer(note, "since", since);
    identity->since = since;
    store_remember(identity->store, identity->cluster, TOPIC, SINCE_KEY, note);
}

int identity_new(Store *store, const char *cluster, Usec now, Identity **ret) {
    CLEANUP_JSON json_object *note = NULL;
    CLEANUP_JSON json_object *named = NULL;
    int r = store_get_note(store, cluster, TOPIC, KEY, &note);
    if (r >= 0 || r == -ENOENT)
        r = store_get_note(store, cluster, TOPIC, SINCE_KEY, &named);
    if (r < 0 && r != -ENOENT)
        return r;
    *ret = NEW(Identity);
    **ret = (Identity){ .store = store, .cluster = cluster, .since = json_get_integer(named, "since", 0) };
    /* A name that an earlier release knew has no time, and so is older than any that has. */
    if (!note && !named)
        identity_set_since(*ret, now);
    (*ret)->uids = json_object_is_type(note, json_type_object) ? MOVE(note) : json_new_object();
    return 0;
}

void identity_free(Identity *identity) {
    if (identity)
        json_object_put(identity->uids);
    free(identity);
}

bool identity_is_kept(Store *store, const char *cluster) {
    CLEANUP_JSON json_object *note = NULL;
    return store_get_note(store, cluster, TOPIC, KEY, &note) >= 0 ||
           store_get_note(store, cluster, TOPIC, SINCE_KEY, &note) >= 0;
}

char *const *identity_namespaces(char *const *watched) {
    static char kube_system[] = "kube-system";
    static char *const whole_cluster[] = { kube_system, NULL };
    return strv_length(watched) ? watched : whole_cluster;
}

/* One UID in common is proof enough: the other namespaces may have been made again. */
char *identity_mismatch(const Identity *identity, const View *view) {
    CLEANUP_FREE char *difference = NULL;
    json_object_object_foreach(identity->uids, name, remembered) {
        const Object *namespace = view_find(view, KIND_NAMESPACE, NULL, name);
        if (!namespace)
            continue;
        const char *uid = json_object_get_string(remembered);
        if (uid_equal(namespace->uid, uid_parse(uid)))
            return NULL;
        text_setf(&difference, "namespace %s has the UID %s, not %s", name, format_uid(namespace->uid).text, uid);
    }
    return MOVE(difference);
}

void identity_accept(Identity *identity, const View *view, char *const *watched) {
    CLEANUP_FREE char *mismatch = identity_mismatch(identity, view);
    if (mismatch) {
        json_replace(&identity->uids, json_new_object());
        identity_set_since(identity, clock_wall());
    }

    bool changed = mismatch;
    STRV_FOREACH(name, identity_namespaces(watched)) {
        const Object *namespace = view_find(view, KIND_NAMESPACE, NULL, *name);
        if (namespace && !identity_has(identity, namespace)) {
            json_set_string(identity->uids, *name, format_uid(namespace->uid).text);
            changed = true;
        }
    }
    if (changed)
        store_remember(identity->store, identity->cluster, TOPIC, KEY, json_object_get(identity->uids));
}

bool identity_has(const Identity *identity, const Object *namespace) {
    return uid_equal(namespace->uid, uid_parse(json_get_string(identity->uids, namespace->name)));
}

bool identity_is_in(const Identity *identity, const View *view) {
    const Object *namespace;
    SET_FOREACH(namespace, view_all(view, KIND_NAMESPACE))
        if (identity_has(identity, namespace))
            return true;
    return false;
}

bool identity_is_blank(const Identity *identity) {
    return json_object_object_length(identity->uids) == 0;
}

bool identity_same(const Identity *a, const Identity *b) {
    json_object_object_foreach(a->uids, name, uid) {
        if (streq(json_object_get_string(uid), json_get_string(b->uids, name)))
            return true;
    }
    return false;
}
