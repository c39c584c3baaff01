/* One fresh read of a namespace for all of its workloads that are due. The API server goes through every pod of the
 * namespace to find those of one workload, so a read for each would cost the square of their number. */
#include "remedies/remedy.h"

/* The watch still has its say as each write leaves, and the write is conditional on the version that was read. */
#define FRESH_FOR (15 * SECOND)
#define PAUSE_AFTER_FAILURE MINUTE
#define FEWEST_ACTIONS 8
/* To send a pod costs far more than to pass it over. */
#define MOST_PODS_PER_ACTION 100

typedef struct SharedRead {
    LIST_ENTRY(SharedRead) siblings;
    Remedies *remedies;
    Kind kind;
    Atom namespace;
    Fetch *fetch;     /* NULL if it failed */
    const View *view; /* once it is whole */
    Usec began, ended;
    Timer expiry;
} SharedRead;

static void shared_read_free(void *userdata) {
    SharedRead *shared = userdata;
    LIST_REMOVE(shared, siblings);
    timer_done(&shared->expiry);
    fetch_free(shared->fetch);
    atom_unref(shared->namespace);
    free(shared);
}

void shared_reads_free(Remedies *remedies) {
    for (SharedRead *shared = LIST_FIRST(&remedies->shared_reads), *next; shared; shared = next) {
        next = LIST_NEXT(shared, siblings);
        shared_read_free(shared);
    }
}

static void on_read(void *userdata, const View *view, const char *error) {
    SharedRead *shared = userdata;
    shared->ended = clock_boot();
    if (error)
        fetch_free(MOVE(shared->fetch));
    else
        shared->view = view;
    timer_start(&shared->expiry, shared->view ? FRESH_FOR : PAUSE_AFTER_FAILURE);
    actions_wake(&shared->remedies->actions);
}

static void start(const Action *action, const Object *workload) {
    SharedRead *shared = NEW(SharedRead);
    *shared = (SharedRead){
        .remedies = remedies_of(action),
        .kind = workload->kind,
        .namespace = atom_get(workload->namespace),
        .fetch = fetch_new(cluster_of(action)->client, on_read, shared),
        .began = clock_boot(),
        .expiry = { .fire = shared_read_free, .userdata = shared },
    };
    LIST_INSERT_HEAD(&shared->remedies->shared_reads, shared, siblings);
    fetch_namespaces(shared->fetch, action);
    KIND_FOREACH(kind, BIT(workload->kind) | BIT(kind_info(workload->kind)->via) | BIT(KIND_POD))
        if (kind != KIND_NONE)
            fetch_list(shared->fetch, kind, workload->namespace, NULL, NULL);
}

/* A second try, and a write that has to be settled, need the very newest state. */
static bool may_share(const Action *action) {
    return action->step->read == read_workload_pods && !action->ordered && !action->uncertain && action->reads == 0;
}

static bool is_worth_it(const Action *action, const Object *workload) {
    size_t actions = 0, pods = 0;
    const Action *other;
    TAILQ_FOREACH(other, &action->actions->all, all)
        actions += may_share(other) && other->record->kind == workload->kind &&
                   streq(other->record->namespace, workload->namespace);
    if (actions < FEWEST_ACTIONS)
        return false;
    const Object *pod;
    SET_FOREACH(pod, view_all(cluster_of(action)->view, KIND_POD))
        pods += pod->namespace == workload->namespace;
    return pods <= actions * MOST_PODS_PER_ACTION;
}

const View *shared_read(const Action *action, bool *ret_wait) {
    const Object *watched = may_share(action) ? action_object(action) : NULL;
    if (!watched)
        return NULL;

    SharedRead *shared;
    LIST_FOREACH(shared, &remedies_of(action)->shared_reads, siblings)
        if (shared->kind == watched->kind && shared->namespace == watched->namespace)
            break;
    if (shared && !shared->view) {
        *ret_wait = shared->fetch != NULL;
        return NULL;
    }
    if (shared && shared->began >= remedy_of(action)->made_at && clock_boot() - shared->ended < FRESH_FOR) {
        const Object *listed = view_get(shared->view, watched->kind, watched->uid);
        return listed && streq(object_version(listed), object_version(watched)) ? shared->view : NULL;
    }

    *ret_wait = is_worth_it(action, watched);
    if (*ret_wait && shared)
        shared_read_free(shared);
    if (*ret_wait)
        start(action, watched);
    return NULL;
}
