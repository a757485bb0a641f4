/* Finds the address space that allocators had reserved before a late recording put its hooks in. */
#ifndef PL_PROBES_HOST_OLD_MAPPINGS_H
#define PL_PROBES_HOST_OLD_MAPPINGS_H

void pl_find_old_mappings(void);

/* The same, if much has been mapped since: a library's constructor runs before it is hooked. */
void pl_find_mappings_of_new_modules(void);

#endif
