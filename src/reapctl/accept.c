/* reapctl accept */
#include "reapctl/session.h"

static int run(const Invocation *invocation) {
    const char *name = invocation->words[0];
    check_cluster_word(invocation, name);
    json_object *request = request_new(invocation, "accept");
    json_set_string(request, "cluster", name);
    json_object *answer = send_request(invocation, request);

    if (invocation->json)
        print_json(answer);
    else if (json_get_bool(answer, "changed"))
        print_text(0, "%s now stands for the cluster that it points to, and reapd's rules apply there.", name);
    else
        print_text(0, "%s points to the same cluster as before, so there is nothing to accept.", name);
    return 0;
}

const Command command_accept = {
    .name = "accept",
    .arguments = "NAME",
    .summary = "Accept that a name now points to another cluster",
    .details = "When a kubeconfig leads to another cluster than the name's history came from, the guard wrong-cluster "
               "withholds everything. Run this if the change is meant, as after a cluster was rebuilt.",
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
