#include "view/view.h"

#include <errno.h>

#include "view/reduce.h"

/* No node can have this name. */
#define WAITING "(waiting)"

/* The pods that name one node, which need not exist; or those that wait for certain nodes. */
typedef struct NodePods {
    Atom name;
    LIST_HEAD(, Pod) pods;
    Mask roles; /* that any of them has */
} NodePods;

struct View {
    Set objects[KIND_COUNT];
    Set names[KIND_COUNT]; /* of &object->name, for the kinds that are found by name */
    size_t damaged[KIND_COUNT];
    Set owners, by_node;
    Set host_claims; /* of &volume->host_claim */
    ViewChanged changed;
    void *userdata;
};

View *view_new(ViewChanged changed, void *userdata) {
    View *view = NEW(View);
    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        view->names[kind].key = SET_BY_STRING;
    view->by_node.key = view->host_claims.key = SET_BY_STRING;
    view->changed = changed;
    view->userdata = userdata;
    return view;
}

void view_free(View *view) {
    if (!view)
        return;

    view->changed = NULL;
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        view_mark(view, kind, NULL);
        view_sweep(view, kind, NULL);
        set_done(&view->objects[kind], NULL);
        set_done(&view->names[kind], NULL);
    }
    set_done(&view->owners, NULL);
    set_done(&view->by_node, NULL);
    set_done(&view->host_claims, NULL);
    free(view);
}

static Owner *owner_new(Uid uid, const Wire__OwnerReference *reference) {
    Owner *owner = NEW(Owner);
    *owner = (Owner){ .uid = uid, .kind = atom_get(reference->kind), .name = atom_get(reference->name) };
    return owner;
}

static void owner_free(Owner *owner) {
    ATOMS_UNREF(owner->kind, owner->name);
    free(owner);
}

static void join_owner(View *view, Object *object, const Wire__OwnerReference *reference) {
    Uid uid = uid_parse(reference->uid);
    Owner *shared = set_get(&view->owners, &uid);
    if (!shared) {
        shared = owner_new(uid, reference);
        set_put(&view->owners, shared);
    }
    LIST_INSERT_HEAD(&shared->children, object, siblings);

    /* Anyone can write a reference. One that gives a known UID another kind or name must not speak for the rest. */
    bool agrees = streq(shared->kind, reference->kind) && streq(shared->name, reference->name);
    object->owner = agrees ? shared : owner_new(uid, reference);
}

static void release_owner(View *view, Owner *owner) {
    Owner *shared = set_get(&view->owners, &owner->uid);
    if (owner != shared)
        owner_free(owner);
    if (LIST_EMPTY(&shared->children))
        owner_free(set_remove(&view->owners, &shared->uid));
}

static const char *node_of(const Object *object) {
    const Pod *pod = as_pod(object);
    if (!pod || pod->node)
        return pod ? pod->node : NULL;
    return pod_waits_for_certain_nodes(pod) ? WAITING : NULL;
}

static void join_node(View *view, Pod *pod) {
    NodePods *entry = set_get(&view->by_node, node_of(&pod->object));
    if (!entry) {
        entry = NEW(NodePods);
        entry->name = atom_get(node_of(&pod->object));
        set_put(&view->by_node, entry);
    }
    LIST_INSERT_HEAD(&entry->pods, pod, neighbours);
    entry->roles |= pod->roles;
}

static void leave_node(View *view, Pod *pod) {
    LIST_REMOVE(pod, neighbours);

    NodePods *entry = set_get(&view->by_node, node_of(&pod->object));
    entry->roles &= ~(Mask)pod->roles;
    for (const Pod *other = LIST_FIRST(&entry->pods); other && pod->roles; other = LIST_NEXT(other, neighbours))
        entry->roles |= other->roles;
    if (LIST_EMPTY(&entry->pods)) {
        set_remove(&view->by_node, entry->name);
        atom_unref(entry->name);
        free(entry);
    }
}

static Atom *host_claim_of(Object *object) {
    return as_volume(object) && as_volume(object)->host_claim ? &((Volume *)object)->host_claim : NULL;
}

/* BEFORE is out of its kind's set by now, and AFTER is in every index. Either may be NULL. */
static void finish_change(View *view, Object *before, const Object *after) {
    if (before) {
        view->damaged[before->kind] -= before->damaged;
        if (before->owner)
            LIST_REMOVE(before, siblings);
        if (node_of(before))
            leave_node(view, (Pod *)before);
        if (kind_is(before->kind, FOUND_BY_NAME) && set_get(&view->names[before->kind], before->name) == &before->name)
            set_remove(&view->names[before->kind], before->name);
        Atom *claim = host_claim_of(before);
        if (claim && set_get(&view->host_claims, *claim) == claim)
            set_remove(&view->host_claims, *claim);
    }

    if (view->changed)
        view->changed(view->userdata, before, after);

    if (before) {
        if (before->owner)
            release_owner(view, before->owner);
        facts_free(before);
    }
}

int view_put(View *view, Kind kind, const RawObject *raw) {
    CLEANUP(arena_done) Arena arena;
    arena_init(&arena);

    const Wire__OwnerReference *controller = NULL;
    Object *object = reduce(&(Source){ .kind = kind, .raw = raw, .arena = &arena }, &controller);
    if (!object)
        return -EBADMSG;

    view->damaged[kind] += object->damaged;
    if (controller)
        join_owner(view, object, controller);
    if (node_of(object))
        join_node(view, (Pod *)object);
    if (kind_is(kind, FOUND_BY_NAME))
        set_put(&view->names[kind], &object->name);
    if (host_claim_of(object) && as_volume(object)->bound)
        set_put(&view->host_claims, host_claim_of(object));
    finish_change(view, set_put(&view->objects[kind], object), object);
    return 0;
}

void view_forget(View *view, Kind kind, Uid uid) {
    Object *object = set_remove(&view->objects[kind], &uid);
    if (object)
        finish_change(view, object, NULL);
}

int view_remove(View *view, Kind kind, const RawObject *raw) {
    CLEANUP(arena_done) Arena arena;
    arena_init(&arena);

    const Wire__Meta *meta = metadata_of(decode_head(&arena, raw));
    if (!meta || isempty(meta->uid))
        return -EBADMSG;
    view_forget(view, kind, uid_parse(meta->uid));
    return 0;
}

static bool in_scope(const Object *object, const char *namespace) {
    return !namespace || streq(object->kind == KIND_NAMESPACE ? object->name : object->namespace, namespace);
}

void view_mark(View *view, Kind kind, const char *namespace) {
    Object *object = NULL;
    SET_FOREACH(object, &view->objects[kind])
        if (in_scope(object, namespace))
            object->sweep = true;
}

void view_sweep(View *view, Kind kind, const char *namespace) {
    Object *object = NULL;
    SET_FOREACH(object, &view->objects[kind])
        if (object->sweep && in_scope(object, namespace))
            view_forget(view, kind, object->uid);
}

const Set *view_all(const View *view, Kind kind) {
    return &view->objects[kind];
}

const Object *view_get(const View *view, Kind kind, Uid uid) {
    return set_get(&view->objects[kind], &uid);
}

/* Two objects share a name only until the sweep: the one that the list in progress has shown is the living one. */
static bool is_newer(const Object *a, const Object *b) {
    return a->sweep != b->sweep ? b->sweep : a->created > b->created;
}

const Object *view_find(const View *view, Kind kind, const char *namespace, const char *name) {
    if (!name)
        return NULL;
    if (kind_is(kind, FOUND_BY_NAME)) {
        const char **entry = set_get(&view->names[kind], name);
        return entry ? CONTAINER_OF(entry, Object, name) : NULL;
    }

    const Object *object = NULL, *found = NULL;
    SET_FOREACH(object, &view->objects[kind])
        if (streq(object->name, name) && (!object->namespace || streq(object->namespace, namespace)) &&
            (!found || is_newer(object, found)))
            found = object;
    return found;
}

size_t view_damaged(const View *view, Kind kind) {
    return view->damaged[kind];
}

const Object *view_children(const View *view, Uid owner) {
    const Owner *shared = set_get(&view->owners, &owner);
    return shared ? LIST_FIRST(&shared->children) : NULL;
}

const Pod *view_pods_on(const View *view, const char *node) {
    const NodePods *entry = node ? set_get(&view->by_node, node) : NULL;
    return entry ? LIST_FIRST(&entry->pods) : NULL;
}

const Pod *view_waiting_pods(const View *view) {
    return view_pods_on(view, WAITING);
}

Mask view_roles_on(const View *view, const char *node) {
    const NodePods *entry = set_get(&view->by_node, node);
    return entry ? entry->roles : 0;
}

const Volume *view_host_volume(const View *view, const char *namespace, const char *claim) {
    if (view->host_claims.count == 0)
        return NULL;
    CLEANUP_FREE char *key = xasprintf("%s/%s", namespace, claim);
    Atom *entry = set_get(&view->host_claims, key);
    return entry ? CONTAINER_OF(entry, Volume, host_claim) : NULL;
}

static const Object *parent_of(const View *view, const Object *child, Kind kind) {
    if (!child || !child->owner || !streq(child->owner->kind, kind_info(kind)->name))
        return NULL;
    const Object *parent = view_get(view, kind, child->owner->uid);
    return parent && parent->namespace == child->namespace ? parent : NULL;
}

const Workload *view_workload_of(const View *view, const Object *object) {
    KIND_FOREACH(kind, object ? WORKLOAD_KINDS : 0) {
        Kind via = kind_info(kind)->via;
        const Object *child = via && object->kind == KIND_POD ? parent_of(view, object, via) : object;
        const Object *workload = child && child->kind == (via ? via : KIND_POD) ? parent_of(view, child, kind) : NULL;
        if (workload)
            return as_workload(workload);
    }
    return NULL;
}
