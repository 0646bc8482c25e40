/* This process's loaded objects, in all of the dynamic linker's namespaces. */
#ifndef TKP_TARGET_NAMESPACES_H
#define TKP_TARGET_NAMESPACES_H

#include "target/target.h"

/* As a target's `list_objects`. It takes the linker's lock. */
int tkp_namespaces_list(tkp_object_fn *visit, void *context);

#endif
