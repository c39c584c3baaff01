/* Services, and the objects that make the API server call one. */
#include "view/reduce.h"

Object *reduce_service(const Wire__Service *message) {
    Service *service = object_new(KIND_SERVICE, message->metadata, false);
    if (message->spec) {
        service->selector = labels_of(message->spec->selector, message->spec->n_selector);
        service->external = !isempty(message->spec->external_name);
    }
    return &service->object;
}

static void add_service(ApiCaller *caller, const char *namespace, const char *name) {
    CLEANUP_FREE char *service = xasprintf("%s/%s", or_else(namespace, ""), or_else(name, ""));
    strv_add(&caller->services, service);
}

static void add_webhook(ApiCaller *caller, const Wire__Webhook *webhook) {
    const Wire__ClientConfig *config = webhook ? webhook->client_config : NULL;
    if (!config)
        return;
    if (config->service)
        add_service(caller, config->service->namespace_, config->service->name);

    /* A URL can name a Service too, as NAME.NAMESPACE.svc. */
    CLEANUP_STRV char **parts = strv_split(or_else(startswith(config->url, "https://"), ""), ".:/");
    if (strv_length(parts) >= 3 && streq(parts[2], "svc"))
        add_service(caller, parts[1], parts[0]);
}

Object *reduce_webhooks(Kind kind, const Wire__Webhooks *message) {
    ApiCaller *caller = object_new(kind, message->metadata, false);
    ARRAY_FOREACH(webhook, message->webhooks, message->n_webhooks)
        add_webhook(caller, *webhook);
    return &caller->object;
}

Object *reduce_api_service(const Wire__ApiService *message) {
    ApiCaller *caller = object_new(KIND_API_SERVICE, message->metadata, false);
    if (message->spec && message->spec->service)
        add_service(caller, message->spec->service->namespace_, message->spec->service->name);
    return &caller->object;
}

Object *reduce_resource_definition(const Wire__ResourceDefinition *message) {
    ApiCaller *caller = object_new(KIND_RESOURCE_DEFINITION, message->metadata, false);
    if (message->spec && message->spec->conversion)
        add_webhook(caller, message->spec->conversion->webhook);
    return &caller->object;
}
