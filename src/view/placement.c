/* A node selector and a required node affinity, as the nodes that they admit. */
#include "view/reduce.h"

/* Such as kubernetes.io/hostname, linbit.com/hostname, openebs.io/nodename or topology.topolvm.io/node. */
static bool names_a_host(const char *key) {
    return endswith(key, "hostname") || endswith(key, "/nodename") || endswith(key, "/node") ||
           streq(key, "metadata.name");
}

static bool add_names(Placement *placement, Wire__Requirement *const *requirements, size_t count) {
    size_t before = strv_length(placement->node_names);
    ARRAY_FOREACH(requirement, requirements, count)
        if (names_a_host((*requirement)->key) && streq((*requirement)->operator_, "In"))
            ARRAY_FOREACH(name, (*requirement)->values, (*requirement)->n_values)
                strv_add(&placement->node_names, *name);
    return strv_length(placement->node_names) > before;
}

static bool add_selector(Placement *placement, const char *labels, const Wire__NodeTerm *term) {
    CLEANUP_BUFFER Buffer text = { 0 };
    Selector *selector = NULL;
    buffer_add_text(&text, labels);
    if ((term && !add_requirements(&text, term->match_expressions, term->n_match_expressions)) ||
        selector_parse(or_else(text.data, ""), &selector, NULL) < 0)
        return false;
    *APPEND(placement->terms, placement->n_terms) = selector;
    return true;
}

/* A term that names hosts admits them whatever else it asks, which errs towards keeping a node. */
static bool add_term(Placement *placement, const char *labels, const Wire__NodeTerm *term) {
    if (add_names(placement, term->match_fields, term->n_match_fields) ||
        term->n_match_expressions + term->n_match_fields == 0)
        return true;
    add_names(placement, term->match_expressions, term->n_match_expressions);
    return add_selector(placement, labels, term);
}

bool read_placement(Placement *placement, Wire__Pair *const *labels, size_t n_labels,
                    const Wire__NodeSelector *required) {
    CLEANUP_BUFFER Buffer text = { 0 };
    add_labels(&text, labels, n_labels);
    ARRAY_FOREACH(pair, labels, n_labels)
        if (names_a_host(text_in(&(*pair)->key)))
            strv_add(&placement->node_names, text_in(&(*pair)->value));

    if (!required)
        return text.size == 0 || add_selector(placement, text.data, NULL);
    bool valid = true;
    ARRAY_FOREACH(term, required->node_selector_terms, required->n_node_selector_terms)
        valid &= add_term(placement, or_else(text.data, ""), *term);
    return valid;
}

void placement_done(const Placement *placement) {
    ARRAY_FOREACH(term, placement->terms, placement->n_terms)
        selector_free(*term);
    free(placement->terms);
    strv_free(placement->node_names);
}
