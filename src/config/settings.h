/* settings.h: the table of every section and setting. Parsing, defaults, limits and printing all read it. */
#pragma once

#include "config/value.h"

typedef enum SectionType {
    SECTION_DAEMON,
    SECTION_CLUSTER,
    SECTION_CRASH_LOOP,
    SECTION_STUCK_PODS,
    SECTION_NODES,
    SECTION_REPAIR,
    SECTION_FENCE,
    SECTION_NOTIFY,
    SECTION_COUNT,
} SectionType;

/* The contents of a section of any type. */
typedef union Fields {
    DaemonConfig daemon;
    ClusterConfig cluster;
    Policy policy;
    FenceConfig fence;
    NotifyConfig notify;
} Fields;

const char *section_type_name(SectionType type);
bool section_is_rule(SectionType type);
SectionType policy_section(PolicyType type);

/* The setting of that section after PREVIOUS, which starts as NULL. */
const Setting *setting_next(SectionType type, const Setting *previous);
/* NULL, with advice, if there is none. */
const Setting *setting_find(SectionType type, const char *key, char **error);
/* FIELDS is the struct of the setting's section. An error starts with the key. */
int setting_parse(const Setting *setting, void *fields, const char *text, char **error);
char *setting_format(const Setting *setting, const void *fields);

/* Gives the name and the defaults. */
void fields_init(SectionType type, void *fields, const char *name);
void fields_done(SectionType type, void *fields);
