#include "track/memories.h"

void *memories_ensure(Memories *memories, Uid uid) {
    Uid *item = set_get(&memories->items, &uid);
    if (!item) {
        item = xcalloc(1, memories->type->size);
        *item = uid;
        set_put(&memories->items, item);
    }
    return item;
}

static void load(void *userdata, const char *key, json_object *json) {
    Memories *memories = userdata;
    memories_remove(memories, uid_parse(key), false);
    fields_from_json(memories->type->fields, json, memories_ensure(memories, uid_parse(key)));
}

int memories_load(Memories *memories) {
    return store_each_note(memories->store, memories->cluster, memories->type->topic, load, memories);
}

void memories_save(const Memories *memories, const void *item) {
    store_remember(memories->store, memories->cluster, memories->type->topic, format_uid(*(const Uid *)item).text,
                   fields_to_json(memories->type->fields, item));
}

void memories_remove(Memories *memories, Uid uid, bool saved) {
    CLEANUP_FREE void *item = set_remove(&memories->items, &uid);
    if (item)
        fields_free(memories->type->fields, item);
    if (item && saved)
        store_remember(memories->store, memories->cluster, memories->type->topic, format_uid(uid).text, NULL);
}

void memories_done(Memories *memories) {
    void *item;
    SET_FOREACH(item, &memories->items)
        fields_free(memories->type->fields, item);
    set_done(&memories->items, free);
}
