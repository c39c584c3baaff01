/* What each node ran and held. Eviction takes the pods that show it off a failed node, and leaves the data there. */
#include "track/contents.h"
#include "track/tracker_private.h"

#define TOPIC "node"
/* The pods of a node that has come back need time to start again. */
#define TIME_TO_RETURN (10 * MINUTE)

typedef struct Contents {
    Uid uid;
    Mask roles;
    char *data;
} Contents;

static void contents_free(void *item) {
    if (item)
        free(((Contents *)item)->data);
    free(item);
}

static void keep(Tracker *tracker, Uid uid, Mask roles, const char *data) {
    Contents *contents = NEW(Contents);
    *contents = (Contents){ uid, roles, xstrdup(data) };
    contents_free(set_put(&tracker->contents, contents));
}

static void forget(Tracker *tracker, Uid uid) {
    contents_free(set_remove(&tracker->contents, &uid));
    store_remember(tracker->store, tracker->cluster, TOPIC, format_uid(uid).text, NULL);
}

static void load(void *userdata, const char *key, json_object *json) {
    keep(userdata, uid_parse(key), (Mask)json_get_integer(json, "roles", 0), json_get_string(json, "data"));
}

int tracker_load_contents(Tracker *tracker) {
    return store_each_note(tracker->store, tracker->cluster, TOPIC, load, tracker);
}

/* Only then does a missing pod mean that it has moved for good. */
static bool is_in_service(const Tracker *tracker, const Node *node, Usec now) {
    ARRAY_FOREACH(taint, node->taints, node->n_taints)
        if (streq(taint->effect, "NoExecute"))
            return false;
    return node->ready == READY_TRUE && !node->cordoned &&
           now - tracker_node(tracker, node, now).since >= TIME_TO_RETURN;
}

void tracker_observe_contents(Tracker *tracker, const Node *node, Usec now) {
    const Object *object = &node->object;
    const Contents *old = set_get(&tracker->contents, &object->uid);
    Mask roles = view_roles_on(tracker->view, object->name);
    CLEANUP_FREE char *data = data_of_pods(view_pods_on(tracker->view, object->name), tracker->view);
    if (old && !is_in_service(tracker, node, now)) {
        roles |= old->roles;
        text_set(&data, or_else(old->data, data));
    }

    if (old ? old->roles == roles && streq(old->data, data) : !roles && !data)
        return;
    if (!roles && !data) {
        forget(tracker, object->uid);
        return;
    }
    keep(tracker, object->uid, roles, data);
    json_object *json = json_new_object();
    json_set_integer(json, "roles", roles);
    json_set_string(json, "data", data);
    store_remember(tracker->store, tracker->cluster, TOPIC, format_uid(object->uid).text, json);
}

void tracker_sweep_contents(Tracker *tracker) {
    const Contents *contents;
    SET_FOREACH(contents, &tracker->contents)
        if (!view_get(tracker->view, KIND_NODE, contents->uid))
            forget(tracker, contents->uid);
}

void tracker_close_contents(Tracker *tracker) {
    set_done(&tracker->contents, contents_free);
}

Mask tracker_node_roles(const Tracker *tracker, const View *source, const Node *node) {
    const Contents *contents = set_get(&tracker->contents, &node->object.uid);
    return declared_roles(node, NULL) | view_roles_on(source, node->object.name) |
           view_roles_on(tracker->view, node->object.name) | (contents ? contents->roles : 0);
}

void tracker_count_control_plane(const Tracker *tracker, const View *source, const Node *node, char *const *leaving,
                                 Members ret[ROLE_COUNT]) {
    memset(ret, 0, ROLE_COUNT * sizeof *ret);
    const Node *each;
    SET_FOREACH(each, view_all(source, KIND_NODE)) {
        /* One that cannot be read may be of the control plane, and down. */
        Mask roles = each->object.damaged ? ALL_BITS : tracker_node_roles(tracker, source, each);
        bool stays = each->ready == READY_TRUE && !uid_equal(each->object.uid, node->object.uid) &&
                     !strv_contains(leaving, each->object.name);
        for (Role role = 0; role < ROLE_COUNT; role++)
            if (roles & BIT(role)) {
                ret[role].total++;
                ret[role].staying += stays;
            }
    }
}

const char *tracker_node_data(const Tracker *tracker, const Node *node) {
    const Contents *contents = set_get(&tracker->contents, &node->object.uid);
    return contents ? contents->data : NULL;
}
