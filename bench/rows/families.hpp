#pragma once

// The families of rows, one to a file, in the order of the table.

#include "harness/row.hpp"

namespace bench {

void add_recursion_rows(catalog& rows);
void add_empty_rows(catalog& rows);
void add_value_rows(catalog& rows);
void add_body_rows(catalog& rows);
void add_program_rows(catalog& rows);
void add_graph_rows(catalog& rows);
void add_host_rows(catalog& rows);
void add_cancellation_rows(catalog& rows);
void add_option_rows(catalog& rows);
void add_form_rows(catalog& rows);
void add_memory_rows(catalog& rows);
void add_compile_time_rows(catalog& rows);

inline catalog every_row(bool quick) {
  catalog rows{.rows = {}, .quick = quick};
  add_recursion_rows(rows);
  add_empty_rows(rows);
  add_value_rows(rows);
  add_body_rows(rows);
  add_program_rows(rows);
  add_graph_rows(rows);
  add_host_rows(rows);
  add_cancellation_rows(rows);
  add_option_rows(rows);
  add_form_rows(rows);
  add_memory_rows(rows);
  add_compile_time_rows(rows);
  return rows;
}

}  // namespace bench
