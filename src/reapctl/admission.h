/* admission.h: the ValidatingAdmissionPolicy that keeps an account to reapd's own writes. RBAC cannot: whoever may
 * patch a workload may change its image and ServiceAccount. */
#pragma once

#include "check/rights.h"

json_object *admission_policy_spec(const char *user, const Rights *rights);
