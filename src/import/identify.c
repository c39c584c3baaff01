/* identify.c: which original each source is for. */
#include <errno.h>

#include "base/text.h"
#include "config/spelling.h"
#include "import/original.h"

#define ALL_ORIGINALS (BIT(N_ORIGINALS) - 1)

const Original *const originals[N_ORIGINALS] = {
    [CRASHLOOP_OPERATOR] = &crashloop_operator,
    [TERMINATING_POD_REAPER] = &terminating_pod_reaper,
    [NODE_REAPER] = &node_reaper,
};

static Mask named_in(const char *text) {
    Mask named = 0;
    for (size_t i = 0; i < N_ORIGINALS; i++)
        if (text && strcasestr(text, originals[i]->name))
            named |= BIT(i);
    return named;
}

static Mask originals_knowing(const Item *item) {
    Mask knowing = 0;
    for (size_t i = 0; i < N_ORIGINALS; i++)
        if (option_of(originals[i], item))
            knowing |= BIT(i);
    return knowing;
}

/* The originals that know every setting that any of them knows. If there is none, RET_WHY names two that clash. */
static Mask candidates_for(const Source *source, char **ret_why) {
    Mask candidates = ALL_ORIGINALS;
    const char *deciding = "";

    ARRAY_FOREACH(item, source->items, source->n_items) {
        Mask knowing = originals_knowing(item);
        if (!knowing || (candidates & knowing) == candidates)
            continue;
        if (!(candidates & knowing) && ret_why)
            *ret_why = xasprintf("%s: this mixes several programs' settings: %s is for %s, but %s is for %s",
                                 item->place, item->name, originals[__builtin_ctzll(knowing)]->name, deciding,
                                 originals[__builtin_ctzll(candidates)]->name);
        candidates &= knowing;
        deciding = item->name;
        if (!candidates)
            break;
    }
    return candidates;
}

static bool is_single(Mask mask) {
    return __builtin_popcountll(mask) == 1;
}

static Mask identify(const Source *source) {
    return is_single(named_in(source->hint)) ? named_in(source->hint) : candidates_for(source, NULL);
}

static int parse_from(const char *from, Mask *ret, char **error) {
    CLEANUP_STRV char **names = NULL;

    for (size_t i = 0; i < N_ORIGINALS; i++) {
        if (same_word(from, originals[i]->name)) {
            *ret = BIT(i);
            return 0;
        }
        strv_add(&names, originals[i]->name);
    }
    CLEANUP_FREE char *advice = spelling_advice(from, names);
    return fail(error, -EINVAL, "--from %s is not known; %s", from, advice);
}

static bool is_empty(const Source *source) {
    return source->n_items == 0 && !source->is_chart && !source->unread && !named_in(source->hint);
}

static int fail_to_identify(const Source *source, char **error) {
    CLEANUP_FREE char *why = NULL;
    if (candidates_for(source, &why))
        why = xasprintf("%s: this does not show which program it is for", source->place);
    return fail(error, -EINVAL, "%s; say which with --from crashloop-operator, terminating-pod-reaper or nodereaper",
                why);
}

/* A file that fits several originals, such as an overlay of values, goes to the one that the other files are for.
 * Nothing else is guessed: the reapers read DRY_RUN in opposite ways. */
int sort_sources(Inputs *inputs, const char *name, char **error) {
    Mask from = 0, certain = 0;
    int r = name ? parse_from(name, &from, error) : 0;
    if (r < 0)
        return r;

    ARRAY_FOREACH(source, inputs->sources, inputs->n_sources)
        if (is_single(identify(*source)))
            certain |= identify(*source);

    ARRAY_FOREACH(each, inputs->sources, inputs->n_sources) {
        const Source *source = *each;
        Mask which = identify(source);
        bool is_sidecar = source->is_container && !is_single(which) && certain;
        if (is_sidecar || (is_empty(source) && (!from || certain)))
            continue;
        if (!is_single(which))
            which = from ? from : which & certain;
        if (!is_single(which))
            return fail_to_identify(source, error);

        Source *target = &inputs->merged[__builtin_ctzll(which)];
        if (target->is_container && source->is_container)
            return fail(error, -EINVAL, "%s: the same program also runs at %s; import one at a time", source->place,
                        target->place);
        source_merge(target, source);
        if (target->n_items > ITEM_LIMIT)
            return fail(error, -E2BIG, "%s: there are more than %d settings", source->place, ITEM_LIMIT);
    }
    return 0;
}
