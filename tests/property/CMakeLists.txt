taskscope_test_program(property
  ledger.cpp lever.cpp task_trial.cpp form_trial.cpp any_scope.cpp subtask_trial.cpp scope_trial.cpp
  waiting_trial.cpp request_trial.cpp random_trees.cpp)
taskscope_test_on_threads(property 1 2 8)

# Twelve million scopes, and three million more in requests, from seeds that the short runs do not use.
foreach(threads 1 2 8)
  add_test(NAME property.long.${threads} COMMAND property --threads=${threads})
  set_tests_properties(property.long.${threads} PROPERTIES LABELS slow TIMEOUT 3600
    ENVIRONMENT "TASKSCOPE_SEED=${threads}000000000;TASKSCOPE_SCOPES=4000000")
endforeach()
