/* selector.h: Kubernetes label selectors. */
#pragma once

#include "base/atom.h"

typedef struct Selector Selector;

/* The empty text matches everything. */
int selector_parse(const char *text, Selector **ret, char **error);
bool selector_matches(const Selector *selector, Labels labels);
/* The key of a label about which it asks the impossible, so that nothing matches; or NULL. */
const char *selector_contradiction(const Selector *selector);
const char *selector_text(const Selector *selector);
void selector_free(Selector *selector);
DEFINE_CLEANUP(Selector *, selector_free)

/* The forms of Kubernetes' names. */
bool valid_dns_label(const char *text);     /* a namespace */
bool valid_dns_subdomain(const char *text); /* a node, and most other objects */
bool valid_label_key(const char *text);     /* also that of an annotation, a taint or a finalizer */
bool valid_label_value(const char *text);
