#include "track/episodes.h"

#include "base/text.h"
#include "track/memories.h"

static const MemoryType episode_type = {
    sizeof(Episode), "episode",
    FIELDS({ "kind", offsetof(Episode, kind), FIELD_KIND }, FIELD(Episode, namespace), FIELD(Episode, action),
           FIELD(Episode, recorded), FIELD(Episode, approved_by), FIELD(Episode, denied_by), FIELD(Episode, warned_at),
           FIELD(Episode, warned_of))
};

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

const Episode *episodes_get(const Episodes *episodes, Uid uid) {
    return set_get(&episodes->items, &uid);
}

static Episode *episode_of(Episodes *episodes, const Object *object) {
    Episode *episode = memories_ensure(episodes, object->uid);
    episode->kind = object->kind;
    atom_set(&episode->namespace, object->namespace);
    return episode;
}

bool episodes_first(Episodes *episodes, const Object *object, ActionType action, Guard guard) {
    Episode *episode = episode_of(episodes, object);
    const char *name = or_else(guard_name(guard), "dry-run");
    if (!streq(episode->action, action_name(action))) {
        strv_free(MOVE(episode->recorded));
        atom_set(&episode->approved_by, NULL);
    }
    if (strv_contains(episode->recorded, name))
        return false;
    atom_set(&episode->action, action_name(action));
    strv_add(&episode->recorded, name);
    memories_save(episodes, episode);
    return true;
}

void episodes_note_warning(Episodes *episodes, const Object *object, Usec now, Usec due) {
    Episode *episode = episode_of(episodes, object);
    episode->warned_at = now;
    episode->warned_of = due;
    memories_save(episodes, episode);
}

bool episode_asks(const Episode *episode, ActionType action) {
    return episode && streq(episode->action, action_name(action)) &&
           strv_contains(episode->recorded, guard_name(GUARD_APPROVAL));
}

const char *episode_approver(const Episode *episode, ActionType action) {
    return episode_asks(episode, action) ? episode->approved_by : NULL;
}

void episodes_answer(Episodes *episodes, Uid uid, bool approved, const char *actor) {
    Episode *episode = memories_ensure(episodes, uid);
    atom_set(&episode->approved_by, approved ? actor : NULL);
    atom_set(&episode->denied_by, approved ? NULL : actor);
    memories_save(episodes, episode);
}

void episodes_drop_approval(Episodes *episodes, Uid uid) {
    Episode *episode = set_get(&episodes->items, &uid);
    if (!episode || !episode->approved_by)
        return;
    atom_set(&episode->approved_by, NULL);
    strv_free(MOVE(episode->recorded));
    memories_save(episodes, episode);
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
