#include "prometheus/testimony.h"

#include "base/text.h"

void testimony_done(Testimony *testimony) {
    free(testimony->error);
    strv_free(testimony->used);
    *testimony = (Testimony){ 0 };
}

bool testimony_decides(const Testimony *testimony, const char *node) {
    return testimony &&
           (testimony->awaited || testimony->error || testimony->unbroken || strv_contains(testimony->used, node));
}
