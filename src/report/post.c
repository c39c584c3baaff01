#include "report/post.h"

#include <errno.h>
#include <strings.h>

#include "base/loop.h"
#include "base/secret.h"
#include "base/text.h"
#include "http/http.h"
#include "report/notice.h"

#define POST_TIMEOUT (10 * SECOND)

struct Post {
    HttpClient *client;
    char *url, *error;
    Timer failure;
    PostDone done;
    void *userdata;
};

void post_cancel(Post *post) {
    if (!post)
        return;
    http_client_free(post->client);
    timer_done(&post->failure);
    free(post->url);
    free(post->error);
    free(post);
}

static void finish(Post *post, PostOutcome outcome) {
    outcome.error = post->error;
    post->done(post->userdata, &outcome);
    post_cancel(post);
}

static void fail_unsent(void *userdata) {
    finish(userdata, (PostOutcome){ .may_retry = true });
}

/* Slack names the cause in one word. Anything longer may be a page that repeats the URL. */
static bool is_error_word(const Post *post, const HttpReply *reply) {
    return reply->size > 0 && reply->size <= 40 && strspn(reply->body, LOWER_CASE "_") == reply->size &&
           !strstr(post->url, reply->body);
}

/* libcurl's errors name the host, and with some receivers the host's name is the secret. */
static char *without_host(const char *text, const char *url) {
    CLEANUP_FREE char *origin = http_origin(url);
    if (!origin)
        return xstrdup("the URL is not valid");
    char *host = strstr(origin, "://") + strlen("://");
    *strrchr(host, ':') = '\0';

    Buffer safe = { 0 };
    for (const char *found; (found = strcasestr(text, host)); text = found + strlen(host))
        buffer_printf(&safe, "%.*s[host]", (int)(found - text), text);
    buffer_add_text(&safe, text);
    return buffer_take(&safe);
}

static void replied(void *userdata, const HttpReply *reply) {
    Post *post = userdata;
    if (reply->status == 0)
        post->error = without_host(reply->error, post->url);
    else if (reply->status / 100 != 2 && is_error_word(post, reply))
        text_setf(&post->error, "HTTP %d (%s)", reply->status, reply->body);
    else if (reply->status / 100 != 2)
        text_setf(&post->error, "HTTP %d", reply->status);

    bool passing = reply->status == 0 || reply->status == 408 || reply->status == 429 || reply->status >= 500;
    finish(post, (PostOutcome){ .may_retry = passing, .retry_after = reply->retry_after });
}

/* The file is read for each post, so that a new URL needs no reload. */
static int read_url(const NotifyConfig *notify, char **ret, char **error) {
    if (!notify->url_file) {
        *ret = xstrdup(notify->url);
        return 0;
    }
    CLEANUP_FREE char *url = NULL;
    int r = secret_read_word(notify->url_file, "URL", &url, error);
    if (r < 0)
        return r;
    if (strncasecmp(url, "https://", 8) != 0 && strncasecmp(url, "http://", 7) != 0)
        return fail(error, -EINVAL, "%s must hold one https:// or http:// URL and nothing else", notify->url_file);
    *ret = MOVE(url);
    return 0;
}

Post *post_start(const NotifyConfig *notify, json_object *body, PostDone done, void *userdata) {
    Post *post = NEW(Post);
    *post = (Post){ .failure = { .fire = fail_unsent, .userdata = post }, .done = done, .userdata = userdata };
    if (read_url(notify, &post->url, &post->error) < 0) {
        timer_start(&post->failure, 0);
        return post;
    }

    CLEANUP_STRV char **headers = NULL;
    strv_add(&headers, "Content-Type: application/json");
    post->client = http_client_new(NULL);
    http_start(post->client, &(HttpRequest){ .method = "POST",
                                             .url = post->url,
                                             .headers = headers,
                                             .body = json_text(body),
                                             .timeout = POST_TIMEOUT,
                                             .done = replied,
                                             .userdata = post });
    return post;
}

Post *post_test_message(const NotifyConfig *notify, PostDone done, void *userdata) {
    CLEANUP_FREE char *text = xasprintf("This is a test of reapd's [Notify %s]. Nothing is wrong.", notify->name);
    CLEANUP_JSON json_object *notices = json_new_array();
    json_append(notices, notice_new("test", NULL, text));
    size_t used = 0;
    CLEANUP_JSON json_object *body = notices_to_body(notify->type, notices, &used);
    return post_start(notify, body, done, userdata);
}
