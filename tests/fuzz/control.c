/* One request on the control socket of a daemon whose only cluster has no kubeconfig, and so no server. */
#include "fuzz.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "control/server.h"

#define SETTINGS "[Daemon]\nLogLevel=error\n[Cluster prod]\nKubeconfig=/fuzz/none\n[CrashLoop]\n[StuckPods]\n[Nodes]\n"

typedef struct Client {
    int fd;
    Buffer reply;
} Client;

static bool has_replied(void *userdata) {
    Client *client = userdata;
    char chunk[4096];
    ssize_t size;

    while ((size = recv(client->fd, chunk, sizeof chunk, MSG_DONTWAIT)) > 0)
        buffer_add(&client->reply, chunk, (size_t)size);
    return size == 0 || errno != EAGAIN;
}

static json_object *ask(const char *path, const char *request, size_t size) {
    CLEANUP_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    Client client = { fd };
    struct sockaddr_un address;
    json_object *reply = NULL;

    REQUIRE(fd >= 0 && control_address(path, &address, NULL) == 0);
    REQUIRE(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    REQUIRE(send(fd, request, size, MSG_DONTWAIT) == (ssize_t)size && send(fd, "\n", 1, MSG_DONTWAIT) == 1);
    REQUIRE(loop_run_until(has_replied, &client, 20 * SECOND));
    REQUIRE(client.reply.data && json_parse(client.reply.data, client.reply.size, &reply, NULL) == 0);
    buffer_done(&client.reply);
    return reply;
}

bool fuzz_control(const char *input, size_t size) {
    char directory[] = "/tmp/reapd-fuzz-XXXXXX";
    REQUIRE(mkdtemp(directory));
    CLEANUP_FREE char *path = xasprintf("%s/control", directory);
    Store *store = NULL;
    Config *config = NULL;
    Fleet *fleet = NULL;
    ControlServer *server = NULL;

    REQUIRE(store_open(NULL, STORE_TEMPORARY, &store, NULL) == 0 && config_from_text(SETTINGS, &config, NULL) == 0);
    REQUIRE(fleet_new(config, store, (FleetOptions){ .mode = &mode_daemon }, &fleet, NULL) == 0);
    REQUIRE(control_server_new(fleet, path, &server, NULL) == 0);
    CLEANUP_JSON json_object *reply = ask(path, input, size);
    control_server_free(server);
    fleet_free(fleet);
    store_close(store);
    REQUIRE(rmdir(directory) == 0);

    bool answered = json_object_object_get_ex(reply, "answer", NULL);
    REQUIRE(answered || (json_get_string(reply, "error") && json_get_integer(reply, "status", 0) > 0));
    return answered;
}
