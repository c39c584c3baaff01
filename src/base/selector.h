/* selector.h: Kubernetes label selectors. */
#pragma once

#include "base/atom.h"

typedef struct Selector Selector;

/* The empty text matches everything. */
int selector_parse(const char *text, Selector **ret, char **error);
bool selector_matches(const Selector *selector, Labels labels);
const char *selector_text(const Selector *selector);
void selector_free(Selector *selector);
DEFINE_CLEANUP(Selector *, selector_free)
