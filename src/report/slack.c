/* Notices as the text of one Slack message. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "report/notice.h"

#define MESSAGE_LIMIT 3900 /* Slack splits a message at 4,000 characters */
#define SENTENCE_LIMIT 1500
#define FIELD_LIMIT 300
#define ALWAYS_IN_FULL 10 /* so many notices get no digest, if they fit */
#define DIGEST_NAMES 8

#define ZERO_WIDTH_SPACE "\xe2\x80\x8b"

/* The first three are Slack's rule. The rest is for servers that take Slack's format and read Markdown, bare
 * mentions or bare URLs in it. */
static const char *replacement(const char *text, const char *at) {
    switch (*at) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '`':
        return "'";
    case '@':
        return at > text && isalnum((unsigned char)at[-1]) && startswith(at, "@sha") ? NULL : "@" ZERO_WIDTH_SPACE;
    case ':':
        return at[1] == '/' ? ":" ZERO_WIDTH_SPACE : NULL;
    case ']':
        return at[1] == '(' ? "] " : NULL;
    default:
        return NULL;
    }
}

/* Returns whether all of it fitted. */
static bool add_escaped(Buffer *message, const char *untrusted, size_t limit) {
    CLEANUP_FREE char *text = text_printable(or_else(untrusted, "unknown"));
    size_t end = message->size + limit;
    for (const char *at = text; *at; at++) {
        bool starts_character = ((unsigned char)*at & 0xc0) != 0x80;
        if (message->size >= end && starts_character) {
            buffer_printf(message, "…");
            return false;
        }
        const char *safe = replacement(text, at);
        buffer_add(message, safe ? safe : at, safe ? strlen(safe) : 1);
    }
    return true;
}

static const char *record_field(json_object *notice, const char *key) {
    return json_get_string(json_get_object(notice, "record"), key);
}

static const char *icon(json_object *notice) {
    if (streq(json_get_string(notice, "type"), "alert"))
        return word_in(json_get_string(notice, "alert"), "cluster-back incident-over") ? "white_check_mark"
                                                                                       : "rotating_light";
    Result result = parse_name(result_name, record_field(notice, "result"));
    if (result == RESULT_WITHHELD)
        return "no_entry";
    if (result == RESULT_FAILED || result == RESULT_UNKNOWN)
        return "warning";
    ActionType action = result == RESULT_DONE ? parse_name(action_name, record_field(notice, "action")) : ACTION_NONE;
    return or_else(action_info(action)->icon, "information_source");
}

static void add_field(Buffer *message, const char *name, const char *value) {
    buffer_printf(message, "\n> %s: ", name);
    add_escaped(message, value, FIELD_LIMIT);
}

/* In its largest unit, as NodeReaper gave it. */
static char *age_text(int64_t seconds) {
    static const struct {
        int64_t seconds;
        char symbol;
    } units[] = { { 86400, 'd' }, { 3600, 'h' }, { 60, 'm' } };
    ARRAY_FOREACH(unit, units, ELEMENTSOF(units))
        if (seconds >= unit->seconds)
            return xasprintf("%" PRId64 "%c", seconds / unit->seconds, unit->symbol);
    return seconds < 0 ? NULL : xasprintf("%" PRId64 "s", seconds);
}

static const char *node_reason(const char *reason) {
    static const char *const in_nodereapers_words[][2] = {
        { "unreachable", "Node is unreachable" },
        { "not-ready", "Node is not ready" },
        { "tainted", "Node has unhealthy taint(s)" },
        { "empty", "Node is empty" },
        { "stuck-terminating", "Node in terminating state" },
    };
    for (size_t i = 0; i < ELEMENTSOF(in_nodereapers_words); i++)
        if (streq(reason, in_nodereapers_words[i][0]))
            return in_nodereapers_words[i][1];
    return reason;
}

static void add_node_fields(Buffer *message, json_object *notice, json_object *node) {
    CLEANUP_FREE char *age = age_text(json_get_integer(node, "age_seconds", -1));
    buffer_printf(message, "\n> Node: `");
    add_escaped(message, record_field(notice, "name"), FIELD_LIMIT);
    buffer_printf(message, "`");
    add_field(message, "Cluster", json_get_string(notice, "cluster"));
    add_field(message, "Age", age);
    add_field(message, "Instance Type", json_get_string(node, "instance_type"));
    add_field(message, "Zone", json_get_string(node, "zone"));
    add_field(message, "Reason", node_reason(record_field(notice, "reason")));
}

static void add_entry(Buffer *message, json_object *notice) {
    buffer_printf(message, ":%s: ", icon(notice));
    if (!add_escaped(message, json_get_string(notice, "text"), SENTENCE_LIMIT) && json_get_string(notice, "undo"))
        add_field(message, "To undo it", json_get_string(notice, "undo"));
    json_object *node = json_get_object(notice, "node");
    /* An operator's order keeps no description of the node. */
    if (json_get_integer(node, "age_seconds", -1) >= 0 && record_field(notice, "reason"))
        add_node_fields(message, notice, node);

    json_object *line = NULL;
    JSON_FOREACH(line, json_get_array(notice, "lines")) {
        if (message->size > MESSAGE_LIMIT - 2 * FIELD_LIMIT)
            break;
        buffer_printf(message, "\n> ");
        add_escaped(message, json_object_get_string(line), FIELD_LIMIT);
    }
}

static void add_digest(Buffer *message, json_object *group) {
    json_object *first = json_object_array_get_idx(group, 0);
    const char *cluster = json_get_string(first, "cluster"), *guard = record_field(first, "guard");
    const char *action = record_field(first, "action"), *result = record_field(first, "result");
    size_t count = json_length(group), named = MIN(count, DIGEST_NAMES);

    CLEANUP_BUFFER Buffer summary = { 0 };
    buffer_printf(&summary, "%s: %zu × %s, %s", cluster, count, action, result);
    if (guard)
        buffer_printf(&summary, " (guard %s)", guard);
    for (size_t i = 0; i < named; i++)
        buffer_printf(&summary, "%s %s", i == 0 ? ":" : ",",
                      or_else(json_get_string(json_object_array_get_idx(group, i), "object"), "-"));
    if (count > named)
        buffer_printf(&summary, " and %zu more", count - named);
    buffer_printf(message, ":%s: ", icon(first));
    add_escaped(message, summary.data, SENTENCE_LIMIT);

    add_field(message, "The first", json_get_string(first, "text"));
    CLEANUP_FREE char *list =
        xasprintf("reapctl history --cluster %s --action %s --result %s", cluster, action, result);
    add_field(message, "To list them", list);
    if (startswith(json_get_string(first, "undo"), "reapctl restore"))
        add_field(message, "To undo one", "reapctl restore ID");
}

/* Records of the same cluster, action, result and guard share a group. Groups keep the order of their first. */
static json_object *group_notices(json_object *notices, size_t count, bool digest) {
    json_object *groups = json_new_object();
    for (size_t i = 0; i < count; i++) {
        json_object *notice = json_object_array_get_idx(notices, i);
        const char *cluster = json_get_string(notice, "cluster");
        const char *action = record_field(notice, "action"), *result = record_field(notice, "result");
        CLEANUP_FREE char *key =
            digest && cluster && action && result
                ? xasprintf("%s %s %s %s", action, result, or_else(record_field(notice, "guard"), "-"), cluster)
                : xasprintf("%zu", i);
        json_object *group = json_get_array(groups, key);
        json_append(group ? group : json_set(groups, key, json_new_array()), json_object_get(notice));
    }
    return groups;
}

/* Groups larger than IN_FULL become a digest. Stops early once the message is too long. */
static char *render(json_object *notices, size_t count, size_t in_full) {
    Buffer message = { 0 };
    CLEANUP_JSON json_object *groups = group_notices(notices, count, count > in_full);
    json_object_object_foreach(groups, key, group) {
        (void)key;
        bool digest = json_length(group) > in_full;
        for (size_t i = 0; i < (digest ? 1 : json_length(group)) && message.size <= MESSAGE_LIMIT; i++) {
            buffer_printf(&message, "%s", message.size > 0 ? "\n\n" : "");
            if (digest)
                add_digest(&message, group);
            else
                add_entry(&message, json_object_array_get_idx(group, i));
        }
    }
    return buffer_take(&message);
}

char *slack_text(json_object *notices, size_t *ret_used) {
    for (size_t count = json_length(notices);; count /= 2)
        for (size_t in_full = ALWAYS_IN_FULL; in_full > 0; in_full /= 3) {
            char *text = render(notices, count, in_full);
            if (strlen(text) <= MESSAGE_LIMIT || count <= 1) {
                *ret_used = count;
                return text;
            }
            free(text);
        }
}
