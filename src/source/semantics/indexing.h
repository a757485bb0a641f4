/* What the files of this folder do with a tree that has just been parsed. */
#ifndef PL_SOURCE_SEMANTICS_INDEXING_H
#define PL_SOURCE_SEMANTICS_INDEXING_H

#include "source/semantics/project.h"

/* Appends to the list that one of the project's maps has under a key. */
void pl_list_under(pl_project *project, pl_map *lists, uint64_t key, const pl_ast *node);
/* Never NULL. */
const pl_asts *pl_listed_under(const pl_map *lists, uint64_t key);

void pl_index_variables(pl_project *project, pl_file *file);
void pl_index_module(pl_project *project, const pl_tree *tree);
void pl_index_definitions(pl_project *project, const pl_tree *tree);

#endif
