#include "track/episodes.h"

#include "base/text.h"
#include "store/notes.h"

#define TOPIC "episode"

typedef struct Episode {
    Uid uid;
    Kind kind;
    Atom namespace;
    ActionType action;
    Mask recorded; /* of Guard */
} Episode;

struct Episodes {
    Store *store;
    char *cluster;
    Set open;
};

static Episode *episode_add(Episodes *episodes, Uid uid, Kind kind, const char *namespace) {
    Episode *episode = set_get(&episodes->open, &uid);
    if (!episode) {
        episode = NEW(Episode);
        *episode = (Episode){ .uid = uid, .kind = kind, .namespace = atom_get(namespace) };
        set_put(&episodes->open, episode);
    }
    return episode;
}

static void episode_free(void *item) {
    Episode *episode = item;
    atom_unref(episode->namespace);
    free(episode);
}

static void load(void *userdata, const char *key, json_object *json) {
    Episode *episode = episode_add(userdata, uid_parse(key), kind_parse(json_get_string(json, "kind")),
                                   json_get_string(json, "namespace"));
    episode->action = parse_name(action_name, json_get_string(json, "action"));
    json_object *name;
    JSON_FOREACH(name, json_get_array(json, "recorded"))
        episode->recorded |= BIT(parse_name(guard_name, json_object_get_string(name)));
}

static void save(const Episodes *episodes, const Episode *episode) {
    json_object *json = json_new_object();
    json_set_string(json, "kind", kind_info(episode->kind)->name);
    json_set_string(json, "namespace", episode->namespace);
    json_set_string(json, "action", action_name(episode->action));
    json_object *recorded = json_set(json, "recorded", json_new_array());
    for (Guard guard = GUARD_NONE; guard < GUARD_COUNT; guard++)
        if (episode->recorded & BIT(guard))
            json_append(recorded, json_new_string(or_else(guard_name(guard), "dry-run")));
    store_remember(episodes->store, episodes->cluster, TOPIC, format_uid(episode->uid).text, json);
}

int episodes_new(Store *store, const char *cluster, Episodes **ret) {
    Episodes *episodes = NEW(Episodes);
    *episodes = (Episodes){ .store = store, .cluster = xstrdup(cluster) };
    int r = store_each_note(store, cluster, TOPIC, load, episodes);
    if (r < 0) {
        episodes_free(episodes);
        return r;
    }
    *ret = episodes;
    return 0;
}

void episodes_free(Episodes *episodes) {
    if (!episodes)
        return;
    set_done(&episodes->open, episode_free);
    free(episodes->cluster);
    free(episodes);
}

bool episodes_first(Episodes *episodes, const Object *object, ActionType action, Guard guard) {
    Episode *episode = episode_add(episodes, object->uid, object->kind, object->namespace);
    if (episode->action != action)
        episode->recorded = 0;
    if (episode->recorded & BIT(guard))
        return false;
    episode->action = action;
    episode->recorded |= BIT(guard);
    save(episodes, episode);
    return true;
}

void episodes_end(Episodes *episodes, Uid uid) {
    Episode *episode = set_remove(&episodes->open, &uid);
    if (!episode)
        return;
    store_remember(episodes->store, episodes->cluster, TOPIC, format_uid(uid).text, NULL);
    episode_free(episode);
}

void episodes_sweep(Episodes *episodes, const View *view, TrackerSees sees, void *userdata) {
    const Episode *episode;
    SET_FOREACH(episode, &episodes->open)
        if (sees(userdata, episode->kind, episode->namespace) && !view_get(view, episode->kind, episode->uid))
            episodes_end(episodes, episode->uid);
}
