#include "config/spelling.h"

#include <ctype.h>

#include "base/text.h"

/* Longer than any word that reapd knows. */
#define WORD_LIMIT 64

typedef struct Word {
    char text[WORD_LIMIT + 1];
    size_t length;
} Word;

static Word fold(const char *text) {
    Word word = { 0 };
    for (; *text && word.length < WORD_LIMIT; text++)
        if (*text != '-' && *text != '_')
            word.text[word.length++] = (char)tolower((unsigned char)*text);
    return word;
}

bool same_word(const char *a, const char *b) {
    return strcmp(fold(a).text, fold(b).text) == 0;
}

/* Letters added, dropped, changed or swapped with a neighbour. */
static size_t edit_distance(const Word *a, const Word *b) {
    uint8_t cost[WORD_LIMIT + 1][WORD_LIMIT + 1] = { 0 };

    for (size_t i = 0; i <= WORD_LIMIT; i++)
        cost[i][0] = cost[0][i] = (uint8_t)i;
    for (size_t i = 1; i <= a->length; i++)
        for (size_t j = 1; j <= b->length; j++) {
            int best = cost[i - 1][j - 1] + (a->text[i - 1] != b->text[j - 1]);
            best = MIN(best, cost[i - 1][j] + 1);
            best = MIN(best, cost[i][j - 1] + 1);
            if (i > 1 && j > 1 && a->text[i - 1] == b->text[j - 2] && a->text[i - 2] == b->text[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    return cost[a->length][b->length];
}

/* Which of the parts that turn a word into its opposite it has. */
static unsigned negations(const Word *word) {
    static const char *const starts[] = { "no", "un", "dis" };
    static const char *const parts[] = {
        "exclud", "except", "ignore", "skip", "not", "min", "max", "any", "unhealthy"
    };
    unsigned found = 0;

    ARRAY_FOREACH(start, starts, ELEMENTSOF(starts))
        found = found << 1 | (startswith(word->text, *start) && !startswith(word->text, "node"));
    ARRAY_FOREACH(part, parts, ELEMENTSOF(parts))
        found = found << 1 | (strstr(word->text, *part) != NULL);
    return found;
}

static const char *find_nearest(const char *word, char *const *choices, bool slips_only) {
    Word given = fold(word);
    const char *nearest = NULL;
    size_t least = SIZE_MAX;

    STRV_FOREACH(choice, choices) {
        Word known = fold(*choice);
        size_t distance = edit_distance(&given, &known);
        bool overlaps =
            MIN(given.length, known.length) >= 4 && (strstr(known.text, given.text) || strstr(given.text, known.text));
        bool near = slips_only ? distance <= 2 && known.length >= 8 : overlaps || distance <= known.length / 3;
        if (distance < least && (distance <= 1 || (near && negations(&given) == negations(&known)))) {
            nearest = *choice;
            least = distance;
        }
    }
    return nearest;
}

const char *nearest_word(const char *word, char *const *choices) {
    return find_nearest(word, choices, false);
}

const char *nearest_key(const char *key, char *const *keys) {
    return find_nearest(key, keys, true);
}

char *spelling_advice(const char *word, char *const *choices) {
    const char *nearest = nearest_word(word, choices);
    if (nearest)
        return xasprintf("did you mean %s?", nearest);

    Buffer out = { 0 };
    STRV_FOREACH(choice, choices) {
        const char *separator = choice[1] ? ", " : " or ";
        buffer_printf(&out, "%s%s", choice == choices ? "expected " : separator, *choice);
    }
    return buffer_take(&out);
}
