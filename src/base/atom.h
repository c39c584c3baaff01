/* atom.h: shared, counted strings, and label sets made of them. Equal atoms are the same pointer. */
#pragma once

#include "base/memory.h"

typedef const char *Atom;

Atom atom_get(const char *text); /* NULL or empty gives NULL */
Atom atom_get_bytes(const void *bytes, size_t size);
Atom atom_ref(Atom atom);
void atom_unref(Atom atom);
void atom_set(Atom *slot, const char *text);
size_t atom_count(void); /* of distinct atoms in use, by which a test sees a leak */

/* "key\0value\0key\0value\0" as one atom, so an empty key ends it. NULL is no labels. */
typedef Atom Labels;

const char *labels_get(Labels labels, const char *key); /* NULL if absent */
/* Start with *cursor = labels. */
bool labels_next(const char **cursor, const char **key, const char **value);
