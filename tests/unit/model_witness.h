/* model_witness.h: Prometheus as the model has it. A replay asks none, so this is linked in place of act/witness.c. */
#pragma once

#include "judge/witness.h"
#include "model.h"

struct Witness {
    NodeUsage usage;
    void (*answered)(void *userdata);
    void *userdata;
};

static inline void witness_hear_model(Witness *witness, const Model *model) {
    NodeUsage answer = { 10 * MINUTE, .error = model->prometheus_fails ? xstrdup("HTTP 502") : NULL };
    bool differs = !streq(answer.error, witness->usage.error);
    ARRAY_FOREACH(node, model->nodes, NODES) {
        differs |= has(node, SEEN_IN_USE) != strv_contains(witness->usage.used, node->name);
        if (has(node, SEEN_IN_USE))
            strv_add(&answer.used, node->name);
    }
    node_usage_done(&witness->usage);
    witness->usage = answer;
    /* Every answer has all nodes judged again, which would hide a change that the agenda has overlooked. */
    if (differs)
        witness->answered(witness->userdata);
}

Witness *witness_new(UNUSED const Cluster *cluster, UNUSED bool repeats, void (*answered)(void *userdata),
                     void *userdata) {
    Witness *witness = NEW(Witness);
    *witness = (Witness){ .answered = answered, .userdata = userdata };
    return witness;
}

void witness_free(Witness *witness) {
    if (witness)
        node_usage_done(&witness->usage);
    free(witness);
}

const NodeUsage *witness_usage(const Witness *witness, const Policy *policy) {
    return policy && policy->type == POLICY_NODES ? &witness->usage : NULL;
}

const char *witness_error(const Witness *witness) {
    return witness->usage.error;
}

bool witness_in_use(UNUSED const Witness *witness) {
    return true;
}

bool witness_awaited(UNUSED const Witness *witness) {
    return false;
}

WitnessQuery *witness_ask(UNUSED Witness *witness, UNUSED const char *policy, UNUSED void (*done)(void *userdata),
                          UNUSED void *userdata) {
    return NULL;
}

void witness_configure(UNUSED Witness *witness) {
}
void witness_cancel(UNUSED WitnessQuery *query) {
}
