/* While a cluster's API server is gone: which of its control-plane machines are on, and which endpoints answer. It only
 * reads, and only when someone asks for the status. */
#include "base/text.h"
#include "monitor/health.h"
#include "power/level.h"

#define READING_LIFETIME (15 * SECOND)
#define ENDPOINT_TIMEOUT (3 * SECOND)

typedef struct Probe {
    json_object *entry; /* lent by the report */
    LevelRun *run;
    KubeClient *client;
    KubeCall *call;
} Probe;

typedef struct Outage {
    json_object *report;
    Usec began; /* on clock_boot() */
    Probe *probes;
    size_t count;
} Outage;

static void forget(Outage *outage) {
    ARRAY_FOREACH(probe, outage->probes, outage->count) {
        level_cancel(probe->run);
        kube_cancel(probe->call);
        if (probe->client)
            kube_client_free(probe->client);
    }
    free(outage->probes);
    json_object_put(outage->report);
    *outage = (Outage){ 0 };
}

static void on_power(void *userdata, Power power, const char *error) {
    Probe *probe = userdata;
    probe->run = NULL;
    json_set_string(probe->entry, "power", power == POWER_UNKNOWN ? NULL : power_name(power));
    json_set_string(probe->entry, "error", error);
}

static void read_power(const Cluster *cluster, Probe *probe, const char *node) {
    CLEANUP_FREE const FenceConfig **devices = fence_devices(cluster->settings, cluster->name, node);
    json_set_string(probe->entry, "name", node);
    on_power(probe, POWER_UNKNOWN, devices ? "its device has not answered yet" : "no [Fence] section names it");
    if (devices)
        probe->run =
            level_start(&(LevelRequest){ devices, devices[0]->level, node, POWER_OFF, false, on_power, probe });
}

static void on_ready(void *userdata, const KubeReply *reply) {
    Probe *probe = userdata;
    probe->call = NULL;
    json_set_bool(probe->entry, "answers", reply->status != 0);
    json_set_bool(probe->entry, "ready", !reply->error);
    json_set_string(probe->entry, "error", reply->error);
}

/* A NULL SERVER is the kubeconfig's. */
static void try_endpoint(const ClusterConfig *config, Probe *probe, const char *server) {
    probe->client =
        kube_client_new(&(KubeOptions){ config->name, config->kubeconfig, config->context, .server = server });
    on_ready(probe, &(KubeReply){ .error = "it has not answered yet" });
    const KubeRequest request = {
        .path = "/readyz", .accept = "*/*", .timeout = ENDPOINT_TIMEOUT, .done = on_ready, .userdata = probe
    };
    probe->call = kube_request(probe->client, &request);
    json_set_string(probe->entry, "server", kube_server(probe->client));
}

static void begin(const Cluster *cluster, Outage *outage, char *const *nodes) {
    size_t n_nodes = strv_length(nodes), n_servers = 1 + strv_length(cluster->config->servers);
    forget(outage);
    *outage =
        (Outage){ json_new_object(), clock_boot(), xcalloc(n_nodes + n_servers, sizeof(Probe)), n_nodes + n_servers };
    json_set_time(outage->report, "time", clock_wall());
    json_object *machines = json_set(outage->report, "machines", json_new_array());
    json_object *endpoints = json_set(outage->report, "endpoints", json_new_array());
    for (size_t i = 0; i < outage->count; i++) {
        Probe *probe = &outage->probes[i];
        probe->entry = json_append(i < n_nodes ? machines : endpoints, json_new_object());
        if (nodes && i < n_nodes)
            read_power(cluster, probe, nodes[i]);
        else
            try_endpoint(cluster->config, probe, i > n_nodes ? cluster->config->servers[i - n_nodes - 1] : NULL);
    }
}

static bool is_pending(const Outage *outage) {
    ARRAY_FOREACH(probe, outage->probes, outage->count)
        if (probe->run || probe->call)
            return true;
    return false;
}

static void configure(UNUSED Cluster *cluster, void **state) {
    if (!*state)
        *state = NEW(Outage);
    forget(*state);
}

static void outage_free(void *state) {
    forget(state);
    free(state);
}

const ClusterPart part_outage = { .configure = configure, .free = outage_free };

json_object *cluster_outage(const Cluster *cluster, const Health *health, bool *pending) {
    Outage *outage = cluster_part(cluster, &part_outage);
    if (!outage)
        return NULL;
    bool is_gone = !health->connected && health->error;
    CLEANUP_STRV char **nodes = is_gone ? tracker_control_plane(cluster->tracker) : NULL;
    if (!is_gone || !(nodes || cluster->config->servers)) {
        forget(outage);
        return NULL;
    }
    if (!outage->report || (!is_pending(outage) && clock_boot() - outage->began >= READING_LIFETIME))
        begin(cluster, outage, nodes);
    *pending |= is_pending(outage);
    return json_object_get(outage->report);
}
