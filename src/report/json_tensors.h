/* The members of the JSON report that speak of tensors and of holders. */
#ifndef PL_REPORT_JSON_TENSORS_H
#define PL_REPORT_JSON_TENSORS_H

#include "answer/holdings.h"
#include "report/json_parts.h"

void pl_json_holding_members(pl_json *json, const pl_analysis *analysis, const pl_holding *holding);
/* Writes nothing for a space that is not of tensors. */
void pl_json_tensor_space_members(pl_json *json, const pl_analysis *analysis, uint32_t space);
/* For an edit that acts on holders. */
void pl_json_holder_edit(pl_json *json, const pl_edit *edit);

#endif
