/* post.h: one request to a [Notify] section's URL. The URL is a secret: no error holds it. */
#pragma once

#include "config/config.h"

typedef struct PostOutcome {
    const char *error; /* NULL if it was delivered */
    bool may_retry;
    Usec retry_after; /* what the receiver asked for, or 0 */
} PostOutcome;

typedef void (*PostDone)(void *userdata, const PostOutcome *outcome);
typedef struct Post Post;

/* DONE comes from the loop, and frees the post. NOTIFY and BODY are not kept. */
Post *post_start(const NotifyConfig *notify, json_object *body, PostDone done, void *userdata);
/* The same with a test message, which is neither queued nor retried. */
Post *post_test_message(const NotifyConfig *notify, PostDone done, void *userdata);
void post_cancel(Post *post); /* takes NULL, and calls nothing back */
