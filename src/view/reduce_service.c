/* Services, and the objects that make the API server call one. */
#include "view/reduce.h"

#define CALLER_FIELDS FIELDS(FIELD(ApiCaller, services))

static void read_service(Service *service, const Wire__Service *message) {
    service->selector = labels_of(message->spec->selector, message->spec->n_selector);
    service->external = !isempty(message->spec->external_name);
}
REDUCER(service_reducer, Service, wire__service__descriptor, read_service, FIELDS(FIELD(Service, selector)));

static void add_service(ApiCaller *caller, const char *namespace, const char *name) {
    strv_addf(&caller->services, "%s/%s", or_else(namespace, ""), or_else(name, ""));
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

static void read_webhooks(ApiCaller *caller, const Wire__Webhooks *message) {
    ARRAY_FOREACH(webhook, message->webhooks, message->n_webhooks)
        add_webhook(caller, *webhook);
}
REDUCER(webhooks_reducer, ApiCaller, wire__webhooks__descriptor, read_webhooks, CALLER_FIELDS);

static void read_api_service(ApiCaller *caller, const Wire__ApiService *message) {
    if (message->spec->service)
        add_service(caller, message->spec->service->namespace_, message->spec->service->name);
}
REDUCER(api_service_reducer, ApiCaller, wire__api_service__descriptor, read_api_service, CALLER_FIELDS);

static void read_definition(ApiCaller *caller, const Wire__ResourceDefinition *message) {
    if (message->spec->conversion)
        add_webhook(caller, message->spec->conversion->webhook);
}
REDUCER(resource_definition_reducer, ApiCaller, wire__resource_definition__descriptor, read_definition, CALLER_FIELDS);
