file(GLOB topics CONFIGURE_DEPENDS *.cpp)
taskscope_test_program(contract ${topics})
taskscope_test_on_threads(contract 1 2 8)
