/* A node that was restored is not removed again until it has been back, or a day has passed. The Node has the time of
 * its restore, so every host knows that. That it has been back, each host sees for itself. */
#include <errno.h>

#include "base/text.h"
#include "judge/facts.h"
#include "store/notes.h"

/* By the node's name: {restored_at}, the last restore that it has been back from. */
#define TOPIC "back"

/* When NODE was restored. That is 0 if it never was, if it has been back since, and after the wait. */
static int awaited_since(const Cluster *cluster, const Node *node, Usec *ret) {
    const char *mark = labels_get(node->annotations, RESTORED_AT_KEY);
    Usec at = 0;
    if (!mark || time_parse(mark, &at) < 0 || cluster_now(cluster) >= usec_add(at, RESTORED_NODE_WAIT)) {
        *ret = 0;
        return 0;
    }
    CLEANUP_JSON json_object *note = NULL;
    int r = store_get_note(cluster->store, cluster->name, TOPIC, node->object.name, &note);
    if (r < 0 && r != -ENOENT)
        return r;
    *ret = streq(json_get_string(note, "restored_at"), mark) ? 0 : at;
    return 0;
}

void gather_restored(const Cluster *cluster, Facts *facts) {
    facts->history_unknown |= awaited_since(cluster, facts->node, &facts->restored_at) < 0;
}

void note_node_back(Cluster *cluster, const Node *node) {
    Usec since = 0;
    if (awaited_since(cluster, node, &since) >= 0 && !since)
        return;
    json_object *note = json_new_object();
    json_set_string(note, "restored_at", labels_get(node->annotations, RESTORED_AT_KEY));
    store_remember(cluster->store, cluster->name, TOPIC, node->object.name, note);
}
