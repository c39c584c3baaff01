#include "track/episodes.h"

#include "base/text.h"
#include "track/memories.h"

typedef struct Episode {
    Uid uid;
    Kind kind;
    Atom namespace, action;
    char **recorded; /* the names of guards, and "dry-run" */
} Episode;

static const MemoryType episode_type = { sizeof(Episode), "episode",
                                         FIELDS({ "kind", offsetof(Episode, kind), FIELD_KIND },
                                                FIELD(Episode, namespace), FIELD(Episode, action),
                                                FIELD(Episode, recorded)) };

int episodes_new(Store *store, const char *cluster, Episodes **ret) {
    *ret = NEW(Episodes);
    **ret = (Episodes){ &episode_type, store, cluster };
    return memories_load(*ret);
}

void episodes_free(Episodes *episodes) {
    if (episodes)
        memories_done(episodes);
    free(episodes);
}

bool episodes_first(Episodes *episodes, const Object *object, ActionType action, Guard guard) {
    Episode *episode = memories_ensure(episodes, object->uid);
    const char *name = or_else(guard_name(guard), "dry-run");
    if (!streq(episode->action, action_name(action)))
        strv_free(MOVE(episode->recorded));
    if (strv_contains(episode->recorded, name))
        return false;
    episode->kind = object->kind;
    atom_set(&episode->namespace, object->namespace);
    atom_set(&episode->action, action_name(action));
    strv_add(&episode->recorded, name);
    memories_save(episodes, episode);
    return true;
}

void episodes_end(Episodes *episodes, Uid uid) {
    memories_remove(episodes, uid, true);
}

void episodes_sweep(Episodes *episodes, const View *view, TrackerSees sees, void *userdata) {
    const Episode *episode;
    SET_FOREACH(episode, &episodes->items)
        if (sees(userdata, episode->kind, episode->namespace) && !view_get(view, episode->kind, episode->uid))
            episodes_end(episodes, episode->uid);
}
