/* Saves the last log lines of failing containers before their pods go. Bounded in number, size and time, and a
 * failure is only noted: the request goes on to a kubelet, which may be dead. */
#include "remedies/remedy.h"

#define MAX_LOGS 12
#define TAIL_LINES 50
/* limitBytes drops the newest bytes, so ask for plenty and keep the end. */
#define FETCH_BYTES 1048576
#define KEPT_BYTES ((size_t)8192)
#define LONGEST_SILENCE (3 * SECOND) /* from when the request leaves */
#define LONGEST_FETCH (10 * SECOND)

typedef struct Fetch {
    LogCapture *capture;
    json_object *entry;
    KubeCall *call;
} Fetch;

struct LogCapture {
    Action *action;
    TAILQ_ENTRY(LogCapture) line;
    Timer start;
    bool has_turn;
    Fetch fetches[MAX_LOGS];
    size_t count, open;
};

/* Captures take turns in a line of their own, so that a kubelet that hangs holds up no other kind of action. */
static void give_turns(Remedies *remedies) {
    for (LogCapture *next;
         remedies->capturing < remedies->actions.max_turns && (next = TAILQ_FIRST(&remedies->captures));) {
        TAILQ_REMOVE(&remedies->captures, next, line);
        next->has_turn = true;
        remedies->capturing++;
        timer_start(&next->start, 0);
    }
}

void log_capture_free(LogCapture *capture) {
    if (!capture)
        return;
    Remedies *remedies = remedies_of(capture->action);
    ARRAY_FOREACH(fetch, capture->fetches, capture->count)
        kube_cancel(fetch->call);
    timer_done(&capture->start);
    if (capture->has_turn)
        remedies->capturing--;
    else
        TAILQ_REMOVE(&remedies->captures, capture, line);
    free(capture);
    give_turns(remedies);
}

static void finish(const LogCapture *capture) {
    Action *action = capture->action;
    log_capture_free(MOVE(remedy_of(action)->capture));
    action_read_in_turn(action);
}

static char *last_lines(const char *text, size_t size) {
    size_t start = size > KEPT_BYTES ? size - KEPT_BYTES : 0;
    const char *line_end = start ? memchr(text + start, '\n', size - start - 1) : NULL;
    if (line_end)
        start = (size_t)(line_end + 1 - text);
    return text_utf8(text + start, size - start, 3 * KEPT_BYTES);
}

static void on_log(void *userdata, const KubeReply *reply) {
    Fetch *fetch = userdata;
    fetch->call = NULL;

    CLEANUP_FREE char *text = reply->error ? NULL : last_lines(reply->body, reply->size);
    /* Kubelet says these with status 200. */
    bool cleaned_up = startswith(text, "unable to retrieve container logs for ") ||
                      startswith(text, "failed to try resolving symlinks in path \"");
    json_set_string(fetch->entry, "text", cleaned_up ? NULL : text);
    const char *error = reply->timed_out && reply->sent ? "its kubelet did not answer in time" : reply->error;
    json_set_string(fetch->entry, "error", cleaned_up ? "the node no longer has that run's log" : error);

    if (--fetch->capture->open == 0)
        finish(fetch->capture);
}

static void start_fetch(LogCapture *capture, json_object *container) {
    Record *record = capture->action->record;
    const char *pod = json_get_string(container, "pod");
    const char *name = or_else(json_get_string(container, "container"), "");

    if (!record->logs)
        record->logs = json_new_array();
    Fetch *fetch = &capture->fetches[capture->count++];
    *fetch = (Fetch){ capture, json_append(record->logs, json_new_object()) };
    json_set_string(fetch->entry, "pod", pod);
    json_set_string(fetch->entry, "container", name);
    json_set_string(fetch->entry, "text", NULL);
    json_set_string(fetch->entry, "error", "reapd stopped waiting for it");

    CLEANUP_FREE char *escaped = text_url_encode(name);
    CLEANUP_FREE char *path = kube_path(KIND_POD, record->namespace, pod);
    /* While a container is terminated, the run that crashed is still the current one. */
    bool previous = !streq(json_get_string(container, "state"), "terminated");
    text_setf(&path, "%s/log?container=%s&tailLines=%d&limitBytes=%d%s", path, escaped, TAIL_LINES, FETCH_BYTES,
              previous ? "&previous=true" : "");

    const KubeRequest request = {
        .path = path,
        .accept = "*/*",
        .timeout = LONGEST_FETCH,
        .idle_timeout = LONGEST_SILENCE,
        .limit = 2 * (size_t)FETCH_BYTES,
        .done = on_log,
        .userdata = fetch,
    };
    fetch->call = kube_request(cluster_of(capture->action)->client, &request);
    capture->open++;
}

static void fetch_logs(Action *action) {
    LogCapture *capture = remedy_of(action)->capture;
    json_object *container;
    JSON_FOREACH(container, json_get_array(action->record->detail.evidence, "containers")) {
        bool has_run = json_object_object_get(container, "exit_code");
        if (has_run && capture->count < MAX_LOGS && cluster_of(action)->settings->daemon.capture_logs)
            start_fetch(capture, container);
    }
    if (capture->count == 0)
        finish(capture);
}

static void start(void *action) {
    number_revision(action, fetch_logs);
}

/* Logs come before the fresh read, so that a slow kubelet does not age it. */
void capture_logs_then_read(Action *action, UNUSED const Object *workload) {
    LogCapture *capture = remedy_of(action)->capture = NEW(LogCapture);
    *capture = (LogCapture){ .action = action, .start = { .fire = start, .userdata = action } };
    TAILQ_INSERT_TAIL(&remedies_of(action)->captures, capture, line);
    give_turns(remedies_of(action));
}
