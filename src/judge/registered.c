/* Finds the removal of a node whose machine has registered again. */
#include <strings.h>

#include "base/text.h"
#include "judge/facts.h"

/* After that, what the node has is what its operator wants. */
#define NEW_FOR DAY

typedef struct Search {
    const Cluster *cluster;
    Facts *facts;
} Search;

/* Clones share a machine ID, and a new installation changes it, so the system UUID decides where there is one. Some
 * boards all have the same: zeros, ones, or the example that their firmware came with. */
static bool is_same_machine(const Node *node, json_object *saved) {
    const char *uuid = json_get_string(saved, "systemUUID"), *id = json_get_string(saved, "machineID");
    bool telling = uuid && !consists_of(uuid, "0-") && !consists_of(uuid, "fF-") &&
                   strcasecmp(uuid, "03000200-0400-0500-0006-000700080009") != 0;
    if (telling && node->system_uuid)
        return strcasecmp(uuid, node->system_uuid) == 0;
    return id && streq(id, node->machine_id);
}

/* Only the newest counts: a removal that was restored is over. */
static int take_removal(void *userdata, const Record *record) {
    const Search *search = userdata;
    Facts *facts = search->facts;
    if (record->action != ACTION_DELETE_NODE || uid_equal(uid_parse(record->uid), facts->object->uid) ||
        !is_same_machine(facts->node, record->detail.node))
        return 1;
    ARRAY_FOREACH(policy, search->cluster->policies, search->cluster->n_policies)
        if ((*policy)->type == POLICY_NODES && (!facts->removed_by || streq((*policy)->name, record->policy)))
            facts->removed_by = *policy;
    return 1;
}

void gather_removal(const Cluster *cluster, Facts *facts) {
    const Object *object = facts->object;
    if (object->deleted || facts->now - usec_of(object->created) >= NEW_FOR ||
        labels_get(facts->node->annotations, RESTORED_AT_KEY) || !(facts->node->system_uuid || facts->node->machine_id))
        return;
    const RecordFilter filter = {
        .cluster = cluster->name,
        .kind = KIND_NODE,
        .name = object->name,
        .actions = BIT(ACTION_DELETE_NODE) | BIT(ACTION_RESTORE),
        .results = BIT(RESULT_DONE),
        .limit = 1,
    };
    facts->history_unknown |= store_each_record(cluster->store, &filter, take_removal, &(Search){ cluster, facts }) < 0;
}
