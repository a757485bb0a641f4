/* Packages that Python programs often use beside their framework. */
#include "frameworks/framework.h"

const pl_framework pl_python_packages = {
    .name = "Python packages",
    .names[PL_NAMES_PLAIN_RESULT] = "numpy.*",
    .names[PL_NAMES_TRANSPARENT_CONTEXT] = "tqdm",
    .names[PL_NAMES_RAW_ADDRESS] = "ctypes ctypeslib ndpointer CDLL cdll addressof from_buffer "
                                   "buffer_info __array_interface__",
    .names[PL_NAMES_EVALUATOR] =
        "pandas.eval numexpr.evaluate polars.sql pandasql.sqldf patsy.dmatri* formulaic.model_matrix "
        "statsmodels.formula.api.* duckdb.sql duckdb.query duckdb.execute duckdb.table",
    .names[PL_NAMES_EVALUATING_MODULE] = "duckdb statsmodels",
    .names[PL_NAMES_EVALUATING_METHOD] = "sql query execute table from_query from_formula",
    .names[PL_NAMES_FRAME_QUERY] = "query eval",
    .names[PL_NAMES_COPIES_COLUMNS] =
        "filter query dropna drop_nulls drop_null drop_duplicates unique distinct take gather sample "
        "sort sort_by sort_values nlargest top_k merge join join_asof pivot pivot_table melt unpivot "
        "explode agg aggregate sum mean median min max std var count size len nunique n_unique "
        "value_counts describe null_count isna estimated_size memory_usage to_list tolist to_pylist "
        "to_dict to_dicts to_csv to_parquet write_*",
    .names[PL_NAMES_DEFERS_COLUMNS] = "lazy",
    .names[PL_NAMES_COLLECTS_COLUMNS] = "collect",
    .names[PL_NAMES_DESCRIBES_FRAME] =
        "shape height width num_rows num_columns schema dtypes dtype column_names nbytes size empty",
    .names[PL_NAMES_DEBUGGER] = "embed dump_session dump_module run_line_magic run_cell_magic",
    .names[PL_NAMES_FAMILIAR_MODULE] =
        "einops numpy scipy pandas sklearn matplotlib PIL cv2 tqdm wandb mlflow",
};
