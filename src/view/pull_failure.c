/* Why a pull failed. Only the words of the container runtime tell, in a container's status or in an Event. */
#include "view/reduce.h"

/* The first that occurs decides. What matches none is no answer about the image either. */
static const struct {
    const char *words;
    PullFailure failure;
} phrases[] = {
    /* One mirror may lack the image while the registry itself is down. */
    { "failed to do request", PULL_NO_ANSWER },
    { "dial tcp", PULL_NO_ANSWER },
    { "pinging container registry", PULL_NO_ANSWER },
    { "timeout", PULL_NO_ANSWER },
    { "deadline exceeded", PULL_NO_ANSWER },
    { "bad gateway", PULL_NO_ANSWER },
    { "unavailable", PULL_NO_ANSWER },
    { "internal server error", PULL_NO_ANSWER },
    { "too many requests", PULL_NO_ANSWER },
    { "toomanyrequests", PULL_NO_ANSWER },
    /* These come from the node, or from a proxy in front of a registry that is gone. */
    { "permission denied", PULL_NO_ANSWER },
    { "file not found", PULL_NO_ANSWER },
    { "page not found", PULL_NO_ANSWER },
    { "content digest", PULL_NO_ANSWER },
    { "failed to extract", PULL_NO_ANSWER },

    { "denied", PULL_DENIED },
    { "unauthorized", PULL_DENIED },
    { "forbidden", PULL_DENIED },
    { "authentication required", PULL_DENIED },
    { "no basic auth credentials", PULL_DENIED },

    { "not found", PULL_NO_SUCH_IMAGE },
    { "manifest unknown", PULL_NO_SUCH_IMAGE },
    { "name unknown", PULL_NO_SUCH_IMAGE },
    { "no match for platform", PULL_NO_SUCH_IMAGE },
    { "no matching manifest", PULL_NO_SUCH_IMAGE },
    { "no image found in", PULL_NO_SUCH_IMAGE },
};

/* Names of images and URLs may hold any word, so they are left out. */
static char *without_names(const char *message) {
    Buffer text = { 0 };
    CLEANUP_STRV char **words = strv_split(message, " ");
    STRV_FOREACH(word, words)
        if (!strchr(*word, '/') && **word != '"')
            buffer_printf(&text, "%s%s", text.size > 0 ? " " : "", *word);
    return buffer_take(&text);
}

PullFailure pull_failure_of(const ProtobufCBinaryData *message) {
    CLEANUP_FREE char *text = without_names(text_in(message));
    if (isempty(text) || streq(text, "Back-off pulling image"))
        return PULL_UNEXPLAINED;
    ARRAY_FOREACH(phrase, phrases, ELEMENTSOF(phrases))
        if (strcasestr(text, phrase->words))
            return phrase->failure;
    return PULL_NO_ANSWER;
}

const char *pull_failure_words(PullFailure failure) {
    ARRAY_FOREACH(phrase, phrases, ELEMENTSOF(phrases))
        if (phrase->failure == failure)
            return phrase->words;
    return NULL;
}

static void read_event(Event *event, const Wire__Event *message) {
    event->about = uid_parse(message->involved_object->uid);
    event->time = seconds_of(message->last_timestamp);
    if (startswith(text_in(&message->message), "Failed to pull image"))
        event->pull_failure = pull_failure_of(&message->message);
}
REDUCER(event_reducer, Event, wire__event__descriptor, read_event);
