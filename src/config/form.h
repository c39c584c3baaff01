/* form.h: what the strings in settings must look like. No error quotes text that may be a secret. */
#pragma once

#include "config/value.h"

Form form_name; /* of a rule or [Notify] section */
Form form_cluster_name;
Form form_pattern; /* a name or a glob */
Form form_namespace;
Form form_identifier; /* a kind, or a container's reason */
Form form_key;        /* of a taint or finalizer */
Form form_label;      /* key=value */
Form form_annotation; /* key=value */
Form form_condition;  /* of a node: Type=Status */
Form form_address;    /* to listen on */
Form form_url;
Form form_base_url; /* without credentials or a query */
Form form_user;     /* for basic authentication */
Form form_matchers; /* PromQL's */
Form form_program;
Form form_fence_option;
